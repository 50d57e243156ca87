/* SPDX-License-Identifier: MIT */

/* What is written here is read by every later release. If these bytes must change, the format needs
 * a new version, and the reader must go on taking this one. */

#include "server/handover.h"

#include "manager/descriptors.h"

#include <errno.h>
#include <gio/gunixfdmessage.h>
#include <sys/resource.h>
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

  int queue[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_SEQPACKET, 0, queue));
  fixture->reader = queue[0];
  fixture->writer = queue[1];
  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM, 0, fixture->ends));

  const GwHandoverItem items[] = {
    { fixture->ends[0], "http", "127.0.0.1:80", none },
    { fixture->ends[1], "", "/run/s", some },
  };

  g_assert_cmpint (gw_handover_send (fixture->writer, items, G_N_ELEMENTS (items)), ==, 0);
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

/* Returns how many connections were closed. */
static guint
receive_all (int reader, GString *log)
{
  guint n_closed = 0;

  while (gw_handover_receive (reader, take_unnamed, log, &n_closed) == GW_RECEIVED_MESSAGE)
    continue;
  return n_closed;
}

static void
test_reads_what_it_wrote (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GString) log = g_string_new (NULL);

  g_assert_cmpuint (receive_all (fixture->reader, log), ==, 1);
  g_assert_cmpuint (receive_all (fixture->reader, log), ==, 0);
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
  while (gw_handover_send (fixture->writer, &item, 1) == 0)
    n_sent++;
  g_assert_cmpuint (receive_all (fixture->reader, log), ==, n_sent);
}

static void
test_a_queue_ends_with_its_writer (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GString) log = g_string_new (NULL);
  guint n_closed = receive_all (fixture->reader, log);

  g_assert_cmpint (gw_handover_receive (fixture->reader, take_unnamed, log, &n_closed), ==,
                   GW_RECEIVED_NOTHING);
  shutdown (fixture->writer, SHUT_WR);
  g_assert_cmpint (gw_handover_receive (fixture->reader, take_unnamed, log, &n_closed), ==,
                   GW_RECEIVED_END);
}

static void
test_a_message_can_wait_for_room (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GString) log = g_string_new (NULL);
  int lowest_free = dup (fixture->reader);
  struct rlimit usual;

  close (lowest_free);
  getrlimit (RLIMIT_NOFILE, &usual);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ lowest_free + 2, usual.rlim_max });
  g_assert_false (gw_handover_next_fits (fixture->reader));
  setrlimit (RLIMIT_NOFILE, &usual);
  g_assert_true (gw_handover_next_fits (fixture->reader));
  receive_all (fixture->reader, log);
  g_assert_cmpstr (log->str, ==, "http|127.0.0.1:80|0;|/run/s|5;");
}

static void
test_the_file_size_limit_refuses (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GBytes) state = g_bytes_new_take (g_malloc0 (2000), 2000);
  const GwHandoverItem item = { fixture->ends[0], "http", "", state };
  struct rlimit usual;

  getrlimit (RLIMIT_FSIZE, &usual);
  setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 1000, usual.rlim_max });

  int code = gw_handover_send (fixture->writer, &item, 1);

  setrlimit (RLIMIT_FSIZE, &usual);
  g_assert_cmpint (code, ==, EFBIG);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/handover/writes-format-1", Fixture, NULL, set_up, test_writes_format_1, tear_down);
  g_test_add ("/handover/reads", Fixture, NULL, set_up, test_reads_what_it_wrote, tear_down);
  g_test_add ("/handover/full", Fixture, NULL, set_up, test_a_full_queue_refuses, tear_down);
  g_test_add ("/handover/end", Fixture, NULL, set_up, test_a_queue_ends_with_its_writer, tear_down);
  g_test_add ("/handover/room", Fixture, NULL, set_up, test_a_message_can_wait_for_room, tear_down);
  g_test_add ("/handover/file-size", Fixture, NULL, set_up, test_the_file_size_limit_refuses,
              tear_down);
  return g_test_run ();
}
