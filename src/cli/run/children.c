/* SPDX-License-Identifier: MIT */

#include "run/children.h"

#include "base/signal-name.h"
#include "run/warden.h"
#include "run/warn.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

typedef struct
{
  GwExitFunc func;
  gpointer data;
} Waiter;

/* Only touched on the main context. */
struct _GwChildren
{
  GPid warden;
  int orders_fd;
  int news_fd;
  guint news_source;    /* or 0 */
  GHashTable *waiters;  /* (owned), PID to Waiter */
  GwEmptyFunc on_empty; /* (nullable) */
  gpointer empty_data;
};

static void
children_announce_exit (GwChildren *self, GPid pid, int wait_status)
{
  g_autofree Waiter *waiter = NULL;

  if (g_hash_table_steal_extended (self->waiters, GINT_TO_POINTER (pid), NULL, (void **) &waiter))
    waiter->func (pid, wait_status, waiter->data);
}

static void
children_announce_empty (GwChildren *self)
{
  if (self->on_empty != NULL)
    self->on_empty (self->empty_data);
}

/* The warden's children are ours now, but how they end can no longer be known for sure. */
static void
children_outlive_warden (GwChildren *self)
{
  g_autoptr (GList) pids = g_hash_table_get_keys (self->waiters);

  gw_warn ("The process that watches over the program was killed, so the program is killed too");
  g_array_unref (gw_process_kill_descendants (getpid ()));
  for (const GList *link = pids; link != NULL; link = link->next)
    children_announce_exit (self, GPOINTER_TO_INT (link->data), W_EXITCODE (0, SIGKILL));
  children_announce_empty (self);
}

static gboolean
on_news (int fd, GIOCondition condition, gpointer data)
{
  GwChildren *self = data;
  GwNews news;

  if (read (fd, &news, sizeof news) != sizeof news)
    {
      self->news_source = 0;
      children_outlive_warden (self);
      return G_SOURCE_REMOVE;
    }

  if (news.pid != 0)
    children_announce_exit (self, news.pid, news.wait_status);
  else
    children_announce_empty (self);
  return G_SOURCE_CONTINUE;
}

/* Forks the warden. Call it before there is a second thread, with every signal blocked. */
GwChildren *
gw_children_new (gboolean shares_terminal, gboolean has_manager, GError **error)
{
  int n_sockets = sd_listen_fds (FALSE);
  int orders[2];
  int news[2];
  GPid pid;

  if (socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders) != 0 ||
      socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, news) != 0 || (pid = fork ()) < 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (errno), "Cannot start a process: %m");
      return NULL;
    }

  if (pid == 0)
    {
      close (orders[0]);
      close (news[0]);
      gw_warden_run (
          (GwWardenSetup){ orders[1], news[1], n_sockets, shares_terminal, has_manager });
    }

  close (orders[1]);
  close (news[1]);
  gw_close_activated_sockets (n_sockets);
  prctl (PR_SET_CHILD_SUBREAPER, 1);

  GwChildren *self = g_new (GwChildren, 1);

  *self = (GwChildren){ .warden = pid,
                        .orders_fd = orders[0],
                        .news_fd = news[0],
                        .news_source = g_unix_fd_add (news[0], G_IO_IN | G_IO_HUP, on_news, self),
                        .waiters = g_hash_table_new_full (NULL, NULL, NULL, g_free) };
  return self;
}

void
gw_children_free (GwChildren *self)
{
  close (self->orders_fd);
  close (self->news_fd);
  waitpid (self->warden, NULL, 0);
  g_clear_handle_id (&self->news_source, g_source_remove);
  g_hash_table_unref (self->waiters);
  g_free (self);
}

static int
children_give_order (GwChildren *self, const GwOrder *order)
{
  int answer;

  if (send (self->orders_fd, order, sizeof *order, MSG_NOSIGNAL) < 0 ||
      recv (self->orders_fd, &answer, sizeof answer, 0) != sizeof answer)
    return -ECHILD;
  return answer;
}

static void
children_add_waiter (GwChildren *self, GPid pid, GwExitFunc on_exit, gpointer data)
{
  g_hash_table_insert (self->waiters, GINT_TO_POINTER (pid),
                       g_memdup2 (&(Waiter){ on_exit, data }, sizeof (Waiter)));
}

/* Returns the PID, or 0 on error. */
GPid
gw_children_spawn (
    GwChildren *self, const GwLaunch *launch, GwExitFunc on_exit, gpointer data, GError **error)
{
  int answer = children_give_order (self, &(GwOrder){ GW_ORDER_SPAWN, *launch });

  if (answer < 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (-answer), "Cannot run %s: %s",
                   launch->command->argv[0], g_strerror (-answer));
      return 0;
    }

  children_add_waiter (self, answer, on_exit, data);
  return answer;
}

gboolean
gw_children_is_watched (const GwChildren *self, GPid pid)
{
  return g_hash_table_contains (self->waiters, GINT_TO_POINTER (pid));
}

/* Watches a descendant that we did not start. Returns FALSE if @pid is none, or is watched. */
gboolean
gw_children_watch (GwChildren *self, GPid pid, GwExitFunc on_exit, gpointer data)
{
  if (gw_children_is_watched (self, pid) ||
      children_give_order (self, &(GwOrder){ GW_ORDER_WATCH, .pid = pid }) <= 0)
    return FALSE;

  children_add_waiter (self, pid, on_exit, data);
  return TRUE;
}

/* @target is a spawned or watched process; with a minus, the process group if it leads one. */
void
gw_children_signal (GwChildren *self, GPid target, int signal_number)
{
  children_give_order (
      self, &(GwOrder){ GW_ORDER_SIGNAL, .pid = target, .signal_number = signal_number });
}

/* Returns whether @sender has sent this signal to a whole group that the program is in, or does so
 * within @timeout. Each such signal counts once. */
gboolean
gw_children_take_group_signal (GwChildren *self, int signal_number, GPid sender, GTimeSpan timeout)
{
  GwOrder order = { GW_ORDER_TAKE_SIGNAL, .pid = sender, .signal_number = signal_number,
                    .timeout = timeout };

  return children_give_order (self, &order) > 0;
}

/* Returns the process that all the others descend from, and that adopts their orphans. */
GPid
gw_children_get_ancestor (const GwChildren *self)
{
  return self->warden;
}

/* Returns every live descendant, oldest first, as an array of GwProcess. */
GArray *
gw_children_list (GwChildren *self)
{
  if (children_give_order (self, &(GwOrder){ GW_ORDER_HAS_CHILDREN }) > 0)
    return gw_process_list_descendants (self->warden);
  return g_array_new (FALSE, FALSE, sizeof (GwProcess));
}

/* The same, without those in the session of a watched process, such as a running command. */
GArray *
gw_children_list_unattended (GwChildren *self)
{
  GArray *processes = gw_children_list (self);

  for (guint i = processes->len; i > 0; i--)
    if (gw_children_is_watched (self, g_array_index (processes, GwProcess, i - 1).session))
      g_array_remove_index (processes, i - 1);
  return processes;
}

/* @on_empty is called some time after each moment at which no descendant was left. */
void
gw_children_set_empty_func (GwChildren *self, GwEmptyFunc on_empty, gpointer data)
{
  self->on_empty = on_empty;
  self->empty_data = data;
}

/* Returns whether a process died of a signal, or exited with the status that says so. */
gboolean
gw_wait_status_follows_signal (int wait_status, int signal_number)
{
  if (WIFSIGNALED (wait_status))
    return WTERMSIG (wait_status) == signal_number;
  return signal_number != 0 && WEXITSTATUS (wait_status) == GW_SIGNAL_STATUS + signal_number;
}

/* Returns NULL for success. */
GError *
gw_wait_status_to_error (int wait_status)
{
  if (wait_status == 0)
    return NULL;
  if (WIFEXITED (wait_status))
    return g_error_new (G_SPAWN_EXIT_ERROR, WEXITSTATUS (wait_status), "Exited with status %d",
                        WEXITSTATUS (wait_status));

  g_autofree char *name = gw_signal_to_string (WTERMSIG (wait_status));

  return g_error_new (G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, "Killed by %s%s", name,
                      WCOREDUMP (wait_status) ? ", and dumped core" : "");
}
