/* SPDX-License-Identifier: MIT */

/* What is written here is read by every later release. If these bytes must change, the format needs
 * a new version, and the reader must go on taking this one. */

#include "server/handover.h"

#include <gio/gunixfdmessage.h>
#include <sys/socket.h>
#include <unistd.h>

static const char FORMAT_1[] = "http\0"
                               "127.0.0.1:80\0"
                               "\x12\x05"
                               "\0"
                               "/run/s\0"
                               "GET\0\xff"
                               "\x08\x01"
                               "\x14\x23";

typedef struct
{
  int reader;
  int writer;
  int ends[2];
} Fixture;

static void
set_up (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GBytes) none = g_bytes_new (NULL, 0);
  g_autoptr (GBytes) some = g_bytes_new ("GET\0\xff", 5);

  g_assert_true (gw_handover_open (&fixture->reader, &fixture->writer));
  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM, 0, fixture->ends));

  const GwHandoverItem items[] = {
    { fixture->ends[0], "http", "127.0.0.1:80", none },
    { fixture->ends[1], "", "/run/s", some },
  };

  g_assert_true (gw_handover_send (fixture->writer, items, G_N_ELEMENTS (items)));
}

static void
tear_down (Fixture *fixture, gconstpointer data)
{
  close (fixture->reader);
  close (fixture->writer);
  close (fixture->ends[0]);
  close (fixture->ends[1]);
}

static void
test_writes_format_1 (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GSocket) queue = g_socket_new_from_fd (dup (fixture->reader), NULL);
  g_autofree GSocketControlMessage **controls = NULL;
  char version[8] = "";
  GInputVector body = { version, sizeof version - 1 };
  char manifest[256];
  int count;

  g_socket_receive_message (queue, NULL, &body, 1, &controls, &count, NULL, NULL, NULL);
  g_assert_cmpint (g_socket_get_socket_type (queue), ==, G_SOCKET_TYPE_SEQPACKET);
  g_assert_cmpstr (version, ==, "1");

  g_autoptr (GUnixFDMessage) rights = G_UNIX_FD_MESSAGE (controls[0]);
  const int *fds = g_unix_fd_list_peek_fds (g_unix_fd_message_get_fd_list (rights), &count);
  gssize length = pread (fds[0], manifest, sizeof manifest, 0);

  g_assert_cmpint (count, ==, 3);
  g_assert_cmpmem (manifest, length, FORMAT_1, sizeof FORMAT_1 - 1);
  g_assert_cmpstr (GW_HANDOVER_NAME, ==, "gracewell-handover");
}

static gboolean
take_unnamed (const GwHandoverItem *item, gpointer log)
{
  g_string_append_printf (log, "%s|%s|%zu;", item->listener_name, item->listener_address,
                          g_bytes_get_size (item->state));
  return *item->listener_name == '\0' && close (item->fd) == 0;
}

static void
test_reads_what_it_wrote (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GString) log = g_string_new (NULL);

  g_assert_cmpuint (gw_handover_receive (fixture->reader, take_unnamed, log), ==, 1);
  g_assert_cmpuint (gw_handover_receive (fixture->reader, take_unnamed, log), ==, 0);
  g_assert_cmpstr (log->str, ==, "http|127.0.0.1:80|0;|/run/s|5;");
}

static void
test_a_full_queue_refuses (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GBytes) none = g_bytes_new (NULL, 0);
  g_autoptr (GString) log = g_string_new (NULL);
  const GwHandoverItem item = { fixture->ends[0], "http", "", none };
  guint n_sent = 1;

  /* A small one, since all of a user's processes share a limit on descriptors in flight. */
  g_assert_no_errno (
      setsockopt (fixture->writer, SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof (int)));
  while (gw_handover_send (fixture->writer, &item, 1))
    n_sent++;
  g_assert_cmpuint (gw_handover_receive (fixture->reader, take_unnamed, log), ==, n_sent);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/handover/writes-format-1", Fixture, NULL, set_up, test_writes_format_1, tear_down);
  g_test_add ("/handover/reads", Fixture, NULL, set_up, test_reads_what_it_wrote, tear_down);
  g_test_add ("/handover/full", Fixture, NULL, set_up, test_a_full_queue_refuses, tear_down);
  return g_test_run ();
}
