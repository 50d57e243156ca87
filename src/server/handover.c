/* SPDX-License-Identifier: MIT */

/* The queue that carries open connections to the next instance.
 *
 * Storing descriptors one by one takes the manager quadratic time, so they wait as messages in a
 * socket pair, and only its reading end is stored. What is known of each connection travels in a
 * memfd, the manifest, because a socket's buffer is small and nobody reads it until we are gone.
 *
 * The reader may be any later release: docs/restarts.md fixes the format.
 */

#include "server/handover.h"

#include <fcntl.h>
#include <gio/gunixoutputstream.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define VERSION "1"
#define MANIFEST_TYPE G_VARIANT_TYPE ("a(ayayay)")
#define MAX_FDS (GW_HANDOVER_BATCH + 1)

typedef union
{
  struct cmsghdr header;
  char space[CMSG_SPACE (MAX_FDS * sizeof (int))];
} Control;

gboolean
gw_handover_open (int *reader, int *writer)
{
  int ends[2];
  int most = G_MAXINT;

  if (socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
    return FALSE;

  *reader = ends[0];
  *writer = ends[1];
  setsockopt (*writer, SOL_SOCKET, SO_SNDBUF, &most, sizeof most);
  return TRUE;
}

static GVariant *
build_manifest (const GwHandoverItem *items, guint n_items)
{
  g_auto (GVariantBuilder) builder = G_VARIANT_BUILDER_INIT (MANIFEST_TYPE);

  for (guint i = 0; i < n_items; i++)
    {
      GVariant *fields[] = {
        g_variant_new_bytestring (items[i].listener_name),
        g_variant_new_bytestring (items[i].listener_address),
        g_variant_new_from_bytes (G_VARIANT_TYPE_BYTESTRING, items[i].state, TRUE),
      };

      g_variant_builder_add_value (&builder, g_variant_new_tuple (fields, G_N_ELEMENTS (fields)));
    }

  return g_variant_ref_sink (g_variant_builder_end (&builder));
}

static gboolean
send_message (int writer, const int *fds, guint n_fds)
{
  char version[] = VERSION;
  struct iovec body = { version, strlen (version) };
  Control control = { .space = { 0 } };
  struct msghdr message = {
    .msg_iov = &body,
    .msg_iovlen = 1,
    .msg_control = &control,
    .msg_controllen = CMSG_SPACE (n_fds * sizeof (int)),
  };

  control.header.cmsg_level = SOL_SOCKET;
  control.header.cmsg_type = SCM_RIGHTS;
  control.header.cmsg_len = CMSG_LEN (n_fds * sizeof (int));
  memcpy (CMSG_DATA (&control.header), fds, n_fds * sizeof (int));
  return sendmsg (writer, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/* Queues up to GW_HANDOVER_BATCH connections, all or none. The descriptors stay the caller's. */
gboolean
gw_handover_send (int writer, const GwHandoverItem *items, guint n_items)
{
  int fds[MAX_FDS] = { memfd_create (GW_HANDOVER_NAME, MFD_CLOEXEC) };

  g_assert (n_items <= GW_HANDOVER_BATCH);
  if (fds[0] < 0)
    return FALSE;

  g_autoptr (GOutputStream) file = g_unix_output_stream_new (fds[0], TRUE);
  g_autoptr (GVariant) manifest = build_manifest (items, n_items);

  for (guint i = 0; i < n_items; i++)
    fds[i + 1] = items[i].fd;

  return g_output_stream_write_all (file, g_variant_get_data (manifest),
                                    g_variant_get_size (manifest), NULL, NULL, NULL) &&
         send_message (writer, fds, n_items + 1);
}

/* Takes the next message, and returns how many descriptors came with it, or -1 at the end. */
static int
receive_message (int reader, int fds[MAX_FDS], gboolean *understood)
{
  char version[16];
  struct iovec body = { version, sizeof version };
  Control control;
  struct msghdr message = {
    .msg_iov = &body,
    .msg_iovlen = 1,
    .msg_control = &control,
    .msg_controllen = sizeof control,
  };
  gssize length = recvmsg (reader, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

  if (length <= 0)
    return -1;

  *understood = length == strlen (VERSION) && memcmp (version, VERSION, length) == 0;
  if (CMSG_FIRSTHDR (&message) == NULL || control.header.cmsg_type != SCM_RIGHTS)
    return 0;

  gsize size = MIN (control.header.cmsg_len - CMSG_LEN (0), MAX_FDS * sizeof (int));

  memcpy (fds, CMSG_DATA (&control.header), size);
  return size / sizeof (int);
}

static GVariant *
read_manifest (int fd)
{
  g_autoptr (GMappedFile) file = g_mapped_file_new_from_fd (fd, FALSE, NULL);

  if (file == NULL)
    return NULL;

  g_autoptr (GBytes) bytes = g_mapped_file_get_bytes (file);

  return g_variant_ref_sink (g_variant_new_from_bytes (MANIFEST_TYPE, bytes, FALSE));
}

static gboolean
offer (GVariant *manifest, gsize index, int fd, GwHandoverFunc func, gpointer user_data)
{
  GwHandoverItem item = { .fd = fd };
  g_autoptr (GVariant) state = NULL;

  g_variant_get_child (manifest, index, "(^&ay^&ay@ay)", &item.listener_name,
                       &item.listener_address, &state);

  /* A copy, so that one long-lived connection does not keep the whole manifest mapped. */
  g_autoptr (GBytes) copy = g_bytes_new (g_variant_get_data (state), g_variant_get_size (state));

  item.state = copy;
  return func (&item, user_data);
}

/* Offers the connections of one message, closes the rest, and returns how many were not taken. */
static guint
unpack (const int *fds, gsize n_fds, gboolean understood, GwHandoverFunc func, gpointer user_data)
{
  g_autoptr (GVariant) manifest = understood && n_fds > 0 ? read_manifest (fds[0]) : NULL;
  gsize n_listed = manifest ? MIN (g_variant_n_children (manifest), GW_HANDOVER_BATCH) : 0;
  /* The kernel has closed those that were past our limit of open files. */
  guint n_closed = n_listed >= n_fds && n_fds > 0 ? n_listed - (n_fds - 1) : 0;

  for (gsize i = 0; i < n_fds; i++)
    {
      gboolean connection = sd_is_socket (fds[i], AF_UNSPEC, SOCK_STREAM, FALSE) > 0;

      if (connection && i > 0 && i <= n_listed && offer (manifest, i - 1, fds[i], func, user_data))
        continue;

      close (fds[i]);
      n_closed += connection;
    }

  return n_closed;
}

/* In a process with threads, each doubling of the descriptor table sleeps for some 15 ms. */
static void
grow_descriptor_table (int reader)
{
  int n_messages = 0; /* Each has one byte. */

  if (ioctl (reader, FIONREAD, &n_messages) < 0 || n_messages < 2)
    return;

  int highest = MIN ((gint64) n_messages * MAX_FDS, sysconf (_SC_OPEN_MAX) - 1);
  int fd = fcntl (reader, F_DUPFD_CLOEXEC, highest);

  if (fd >= 0)
    close (fd);
}

/* Empties a queue into @func, and returns how many connections had to be closed. */
guint
gw_handover_receive (int reader, GwHandoverFunc func, gpointer user_data)
{
  int fds[MAX_FDS];
  gboolean understood;
  guint n_closed = 0;
  int n_fds;

  grow_descriptor_table (reader);
  while ((n_fds = receive_message (reader, fds, &understood)) >= 0)
    n_closed += unpack (fds, n_fds, understood, func, user_data);

  return n_closed;
}
