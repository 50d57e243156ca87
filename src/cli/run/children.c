/* SPDX-License-Identifier: MIT */

/* Starts, signals and awaits processes, by way of the warden. */

#include "run/children.h"

#include "run/sweep.h"
#include "run/words.h"

#include <errno.h>
#include <fcntl.h>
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
  guint news_source;   /* or 0 */
  GHashTable *waiters; /* (owned), PID to Waiter */
};

static void
announce_exit (GwChildren *self, GPid pid, int status)
{
  g_autofree Waiter *waiter = NULL;

  if (g_hash_table_steal_extended (self->waiters, GINT_TO_POINTER (pid), NULL, (void **) &waiter))
    waiter->func (status, waiter->data);
}

/* The warden's children are ours now, but how they end can no longer be known for sure. */
static void
outlive_warden (GwChildren *self)
{
  g_autoptr (GList) pids = g_hash_table_get_keys (self->waiters);

  gw_warn ("The process that watches over the program was killed, so the program is killed too");
  gw_sweep ();
  for (const GList *link = pids; link != NULL; link = link->next)
    announce_exit (self, GPOINTER_TO_INT (link->data), W_EXITCODE (0, SIGKILL));
}

static gboolean
on_news (int fd, GIOCondition condition, gpointer data)
{
  GwChildren *self = data;
  GwNews news;

  if (read (fd, &news, sizeof news) != sizeof news)
    {
      self->news_source = 0;
      outlive_warden (self);
      return G_SOURCE_REMOVE;
    }

  if (news.pid != 0)
    announce_exit (self, news.pid, news.status);
  else
    gw_warn ("The manager signalled the program behind gracewell's back; the unit needs "
             "KillMode=mixed");
  return G_SOURCE_CONTINUE;
}

static GwChildren *
adopt_warden (GPid warden, int orders_fd, int news_fd)
{
  GwChildren *self = g_new (GwChildren, 1);

  *self = (GwChildren){ warden, orders_fd, news_fd,
                        g_unix_fd_add (news_fd, G_IO_IN | G_IO_HUP, on_news, self),
                        g_hash_table_new_full (NULL, NULL, NULL, g_free) };
  prctl (PR_SET_CHILD_SUBREAPER, 1);
  return self;
}

/* Forks the warden. Call it before there is a second thread, with every signal blocked. */
GwChildren *
gw_children_new (const GwRunOptions *options, GError **error)
{
  int n_sockets = sd_listen_fds (FALSE);
  GPid manager = g_getenv ("INVOCATION_ID") != NULL ? getppid () : 0;
  int orders[2];
  int news[2];
  GPid pid;

  if (socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders) != 0 ||
      pipe2 (news, O_CLOEXEC) != 0 || (pid = fork ()) < 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (errno), "Cannot start a process: %m");
      return NULL;
    }

  close (orders[pid != 0]);
  close (news[pid != 0]);
  if (pid == 0)
    gw_warden_run (&(GwWarden){ options, orders[1], news[1], n_sockets, manager });

  gw_close_activated_sockets (n_sockets);
  return adopt_warden (pid, orders[0], news[0]);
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
give_order (GwChildren *self, const GwOrder *order)
{
  int answer;

  if (send (self->orders_fd, order, sizeof *order, MSG_NOSIGNAL) < 0 ||
      recv (self->orders_fd, &answer, sizeof answer, 0) != sizeof answer)
    return -ECHILD;
  return answer;
}

/* Returns the PID, or 0 on error. @variables has a line of NAME=VALUE for each. */
GPid
gw_children_spawn (GwChildren *self,
                   const GwCommand *command,
                   GwRole role,
                   const char *variables,
                   GwExitFunc on_exit,
                   gpointer data,
                   GError **error)
{
  GwOrder order = { GW_ORDER_SPAWN, command, role };

  g_strlcpy (order.variables, variables, sizeof order.variables);

  int answer = give_order (self, &order);

  if (answer < 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (-answer), "Cannot run %s: %s",
                   command->argv[0], g_strerror (-answer));
      return 0;
    }

  g_hash_table_insert (self->waiters, GINT_TO_POINTER (answer),
                       g_memdup2 (&(Waiter){ on_exit, data }, sizeof (Waiter)));
  return answer;
}

/* @target is a child, or minus a child for its process group. One that has ended is not hit. */
void
gw_children_signal (GwChildren *self, GPid target, int signal_number)
{
  give_order (self,
              &(GwOrder){ GW_ORDER_SIGNAL, .target = target, .signal_number = signal_number });
}

/* Kills every process that is left, and says so if there was one. */
void
gw_children_sweep (GwChildren *self)
{
  int n_killed = give_order (self, &(GwOrder){ GW_ORDER_SWEEP });

  if (n_killed > 0)
    gw_warn ("Killed %d %s left behind", n_killed, n_killed > 1 ? "processes" : "process");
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

  g_autofree char *name = gw_name_signal (WTERMSIG (wait_status));

  return g_error_new (G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, "Killed by %s%s", name,
                      WCOREDUMP (wait_status) ? ", and dumped core" : "");
}
