/* SPDX-License-Identifier: MIT */

/* The input is a version, a byte whose bits choose the descriptors, and a manifest. */

#include "server/handover.h"

#include <gio/gunixfdmessage.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

static gboolean
take_some (const GwHandoverItem *item, gpointer n_taken)
{
  gsize length = strlen (item->listener_name) + strlen (item->listener_address) +
                 g_bytes_get_size (item->state);

  if (length % 2 == 0)
    return FALSE;

  ++*(guint *) n_taken;
  return close (item->fd) == 0;
}

/* Returns how many of the descriptors were connections. */
static guint
send_input (int writer, const guint8 *data, gsize size)
{
  g_autoptr (GSocket) queue = g_socket_new_from_fd (writer, NULL);
  g_autoptr (GSocket) connection = g_socket_new (AF_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);
  g_autoptr (GSocketControlMessage) rights = g_unix_fd_message_new ();
  GOutputVector version = { data, 1 };
  int manifest = memfd_create ("manifest", 0);
  guint n_connections = 0;

  g_assert_cmpint (write (manifest, data + 2, size - 2), ==, size - 2);
  for (guint bits = data[1]; bits > 1; bits >>= 1)
    {
      g_unix_fd_message_append_fd (G_UNIX_FD_MESSAGE (rights),
                                   bits & 1 ? g_socket_get_fd (connection) : manifest, NULL);
      n_connections += bits & 1;
    }

  g_socket_send_message (queue, NULL, &version, 1, &rights, data[1] > 1, 0, NULL, NULL);
  close (manifest);
  return n_connections;
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  guint n_taken = 0;
  guint n_closed = 0;
  int ends[2];

  if (size < 2)
    return 0;

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_SEQPACKET, 0, ends));

  int reader = ends[0];
  guint n_sent = send_input (ends[1], data, size);

  g_assert_true (gw_handover_next_fits (reader));
  gw_handover_receive (reader, take_some, &n_taken, &n_closed);
  g_assert_cmpuint (n_taken + n_closed, >=, n_sent);
  g_assert_cmpint (reader, <, 64); /* It would rise with every descriptor that was leaked. */
  close (reader);
  return 0;
}
