/* SPDX-License-Identifier: MIT */

/* Retires the listeners that a program gave to its GSocketService itself. This is the one place
 * where the library relies on how GIO works inside, since no public call can do it:
 *
 * - GIO does not list the sockets. We need them, to take in their backlogs and remove their files.
 *   So we learn their descriptors from what an asynchronous accept would poll.
 * - g_socket_service_stop() leaves them open. After g_socket_listener_close(), a service that is
 *   started again logs warnings without end, and a threaded one starts itself whenever a thread
 *   comes free. So we close each by putting a socket that is never readable in its place.
 *
 * tests/unit/test-gio-listeners.c fails if either changes. None of this touches the listeners of
 * gracewell_server_listen(), which GIO never sees.
 */

#include "server/gio-listeners.h"

#include "server/inheritance.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Returns the listening sockets that @context would poll, as int. */
static GArray *
find_polled_listeners (GMainContext *context)
{
  GArray *fds = g_array_new (FALSE, FALSE, sizeof (int));
  int timeout;
  int n_polls = g_main_context_query (context, G_MAXINT, &timeout, NULL, 0);
  g_autofree GPollFD *polls = g_new (GPollFD, n_polls);

  g_main_context_query (context, G_MAXINT, &timeout, polls, n_polls);
  for (int i = 0; i < n_polls; i++)
    if (sd_is_socket (polls[i].fd, AF_UNSPEC, 0, TRUE) > 0)
      g_array_append_val (fds, polls[i].fd);
  return fds;
}

/* Takes in the clients that have connected to @socket. Only @listener can accept them with the
 * source object that the program expects. */
static void
take_backlog (GSocketListener *listener, GSocket *socket, GwAcceptedFunc func, gpointer data)
{
  for (guint i = 0; i < GW_BACKLOG_MAX && g_socket_condition_check (socket, G_IO_IN) == G_IO_IN;
       i++)
    {
      GObject *source_object = NULL;
      g_autoptr (GSocket) client =
          g_socket_listener_accept_socket (listener, &source_object, NULL, NULL);

      if (client == NULL)
        return;

      func (client, source_object, data);
    }
}

static void
retire_one (
    GSocketListener *listener, int fd, GSocket *placeholder, GwAcceptedFunc func, gpointer data)
{
  int copy = fcntl (fd, F_DUPFD_CLOEXEC, 0);
  g_autoptr (GSocket) socket = copy >= 0 ? g_socket_new_from_fd (copy, NULL) : NULL;
  /* Freeing this closes the last descriptor, and removes the file. */
  g_autoptr (GwListener) adopted = socket != NULL ? gw_inheritance_adopt (socket) : NULL;

  if (adopted != NULL && adopted->origin == GW_ORIGIN_PROGRAM)
    take_backlog (listener, socket, func, data);
  dup3 (g_socket_get_fd (placeholder), fd, O_CLOEXEC);
}

/* @placeholder is a socket of @listener that never becomes readable. @func gets the clients that
 * nobody else would accept. */
void
gw_gio_listeners_retire (GSocketListener *listener,
                         GSocket *placeholder,
                         GwAcceptedFunc func,
                         gpointer data)
{
  g_autoptr (GMainContext) scratch = g_main_context_new ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();

  g_main_context_push_thread_default (scratch);
  g_socket_listener_accept_socket_async (listener, cancellable, NULL, NULL);

  g_autoptr (GArray) fds = find_polled_listeners (scratch);

  for (guint i = 0; i < fds->len; i++)
    retire_one (listener, g_array_index (fds, int, i), placeholder, func, data);

  /* Only now, since even a cancelled accept takes a client if there is one, and drops it. */
  g_cancellable_cancel (cancellable);
  while (g_main_context_iteration (scratch, FALSE))
    continue;
  g_main_context_pop_thread_default (scratch);
}
