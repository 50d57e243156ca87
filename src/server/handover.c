/* SPDX-License-Identifier: MIT */

/* The queue that carries open connections to the next instance.
 *
 * Storing descriptors one by one takes the manager quadratic time, so they wait as messages in a
 * socket pair, and only its reading end is stored. What is known of each connection travels in a
 * memfd, the manifest, because a socket's buffer is small and nobody reads it until we are gone.
 * An upgrade uses the same kind of queue, which the successor reads while it is written.
 *
 * The reader may be any later release: docs/hand-over-format.md fixes the format.
 */

#include "server/handover.h"

#include "manager/descriptors.h"

#include <errno.h>
#include <gio/gunixoutputstream.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define VERSION "1"
#define MANIFEST_TYPE G_VARIANT_TYPE ("a(ayayay)")
constexpr int MAX_FDS = GW_HANDOVER_BATCH + 1;

typedef union
{
  struct cmsghdr header;
  char space[CMSG_SPACE (MAX_FDS * sizeof (int))];
} Control;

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

/* Returns 0, or an errno. */
static int
send_message (int writer, const int *fds, guint n_fds)
{
  char version[] = VERSION;
  struct iovec body = { version, strlen (version) };
  Control control = {};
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
  return sendmsg (writer, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

/* The kernel adds up the descriptors that all of a user's processes have in flight, and compares
 * that with the sender's soft limit. So other services can use up ours. */
static int
send_message_at_hard_limit (int writer, const int *fds, guint n_fds)
{
  struct rlimit usual;

  getrlimit (RLIMIT_NOFILE, &usual);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ usual.rlim_max, usual.rlim_max });

  int code = send_message (writer, fds, n_fds);

  setrlimit (RLIMIT_NOFILE, &usual);
  return code;
}

/* A memfd counts as a file, and a write past the limit would kill us with SIGXFSZ. */
static gboolean
exceeds_file_size_limit (gsize size)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
}

/* Queues up to GW_HANDOVER_BATCH connections, all or none. The descriptors stay the caller's.
 * Returns 0, or an errno: EFBIG if their states together are more than LimitFSIZE=. */
int
gw_handover_send (int writer, const GwHandoverItem *items, guint n_items)
{
  g_assert (n_items <= GW_HANDOVER_BATCH);

  g_autoptr (GVariant) manifest = build_manifest (items, n_items);

  if (exceeds_file_size_limit (g_variant_get_size (manifest)))
    return EFBIG;

  int fds[MAX_FDS] = { memfd_create (GW_HANDOVER_NAME, MFD_CLOEXEC) };

  if (fds[0] < 0)
    return errno;

  g_autoptr (GOutputStream) file = g_unix_output_stream_new (fds[0], TRUE);

  if (!g_output_stream_write_all (file, g_variant_get_data (manifest),
                                  g_variant_get_size (manifest), NULL, NULL, NULL))
    return ENOMEM;

  for (guint i = 0; i < n_items; i++)
    fds[i + 1] = items[i].fd;

  int code = send_message (writer, fds, n_items + 1);

  if (code == ETOOMANYREFS)
    code = send_message_at_hard_limit (writer, fds, n_items + 1);
  return code;
}

typedef struct
{
  int fds[MAX_FDS];
  gsize n_fds;
  gboolean is_understood;
  gboolean is_whole; /* The kernel closes the descriptors that are past our limit of open files. */
} Message;

static GwReceived
receive_message (int reader, int flags, Message *message)
{
  char version[16];
  struct iovec body = { version, sizeof version };
  Control control;
  struct msghdr header = {
    .msg_iov = &body,
    .msg_iovlen = 1,
    .msg_control = &control,
    .msg_controllen = sizeof control,
  };
  gssize length = recvmsg (reader, &header, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

  if (length < 0 && errno == EAGAIN)
    return GW_RECEIVED_NOTHING;
  if (length <= 0)
    return GW_RECEIVED_END;

  gsize size = 0;

  if (CMSG_FIRSTHDR (&header) != NULL && control.header.cmsg_type == SCM_RIGHTS)
    size = MIN (control.header.cmsg_len - CMSG_LEN (0), sizeof message->fds);

  memcpy (message->fds, CMSG_DATA (&control.header), size);
  message->n_fds = size / sizeof (int);
  message->is_understood = length == strlen (VERSION) && memcmp (version, VERSION, length) == 0;
  message->is_whole = !(header.msg_flags & MSG_CTRUNC);
  return GW_RECEIVED_MESSAGE;
}

/* Tells whether we have enough free descriptors for the next message, and leaves it in the queue. */
gboolean
gw_handover_next_fits (int reader)
{
  Message message;

  if (receive_message (reader, MSG_PEEK, &message) != GW_RECEIVED_MESSAGE)
    return TRUE;

  for (gsize i = 0; i < message.n_fds; i++)
    close (message.fds[i]);
  return message.is_whole;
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
offer_connection (GVariant *manifest, gsize index, int fd, GwHandoverFunc func, gpointer user_data)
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
unpack_message (const Message *message, GwHandoverFunc func, gpointer user_data)
{
  g_autoptr (GVariant) manifest = NULL;
  gsize n_listed = 0;
  guint n_closed = 0;

  if (message->is_understood && message->n_fds > 0)
    manifest = read_manifest (message->fds[0]);
  if (manifest != NULL)
    n_listed = MIN (g_variant_n_children (manifest), GW_HANDOVER_BATCH);
  if (manifest != NULL && n_listed >= message->n_fds)
    n_closed = n_listed - (message->n_fds - 1);

  for (gsize i = 0; i < message->n_fds; i++)
    {
      int fd = message->fds[i];
      gboolean is_connection = sd_is_socket (fd, AF_UNSPEC, SOCK_STREAM, FALSE) > 0;

      if (is_connection && i > 0 && i <= n_listed &&
          offer_connection (manifest, i - 1, fd, func, user_data))
        continue;

      close (fd);
      n_closed += is_connection;
    }

  return n_closed;
}

/* Offers @func the connections of the next message, and adds to @n_closed those that were lost or
 * not taken. */
GwReceived
gw_handover_receive (int reader, GwHandoverFunc func, gpointer user_data, guint *n_closed)
{
  Message message;
  GwReceived received = receive_message (reader, 0, &message);

  if (received == GW_RECEIVED_MESSAGE)
    *n_closed += unpack_message (&message, func, user_data);
  return received;
}
