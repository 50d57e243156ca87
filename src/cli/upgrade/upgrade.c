/* SPDX-License-Identifier: MIT */

/* gracewell upgrade: asks a service to replace itself, and waits for the result. */

#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "manager/position.h"
#include "upgrade/channel.h"
#include "upgrade/request.h"

#include <errno.h>
#include <gio/gio.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A service answers from a thread of its own, however busy its loop is. */
constexpr GTimeSpan ANSWER_PATIENCE = 10 * G_TIME_SPAN_SECOND;

/* Two of the same signal can merge into one, so ours is repeated until the service connects. */
constexpr int REPEAT_MSEC = 200;

/* How long the old instance may take to stop accepting, once the new one is serving. */
constexpr GTimeSpan RETREAT_PATIENCE = 5 * G_TIME_SPAN_SECOND;

/* How long after the service the manager may take to signal us too. */
constexpr GTimeSpan STOP_SIGNAL_PATIENCE = 2 * G_TIME_SPAN_SECOND;

static gboolean
is_reload_command (void)
{
  return g_getenv ("MAINPID") != NULL && gw_position_find () == GW_POSITION_STARTED;
}

static void
exit_quietly (int signal_number)
{
  _exit (EXIT_SUCCESS);
}

/* A stop cancels the reload, and sends its command the unit's KillSignal=. Any failure of that
 * command would then be the result of the whole unit, however well the service stopped. */
static void
succeed_when_stopped (void)
{
  static const int signals[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };

  for (gsize i = 0; i < G_N_ELEMENTS (signals); i++)
    signal (signals[i], exit_quietly);
}

static gboolean
parse_arguments (char **argv, pid_t *pid, GError **error)
{
  g_autoptr (GOptionContext) context = g_option_context_new ("PID");
  g_auto (GStrv) words = g_strdupv (argv);
  guint64 number;

  g_option_context_set_summary (
      context,
      "Replace a running service with a new instance of itself, while it goes on serving.\n"
      "In its unit: ExecReload=gracewell upgrade $MAINPID");
  if (!g_option_context_parse_strv (context, &words, error))
    return FALSE;

  if (g_strv_length (words) != 2)
    g_set_error_literal (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                         "One process ID is needed, such as $MAINPID");
  else if (!g_ascii_string_to_unsigned (g_strstrip (words[1]), 10, 1, G_MAXINT, &number, NULL))
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                 "'%s' is not a process ID. To upgrade a unit by name, use 'systemctl reload'",
                 words[1]);
  else
    {
      *pid = (pid_t) number;
      return TRUE;
    }

  return FALSE;
}

/* Returns FALSE only if the process is known to have no handler for the request. */
static gboolean
may_take_requests (pid_t pid)
{
  guint64 caught;

  return !gw_process_read_status (pid, "SigCgt", 16, &caught) ||
         caught >> (GW_REQUEST_SIGNAL - 1) & 1;
}

static gboolean
check_process (pid_t pid, GError **error)
{
  g_autofree char *name = gw_process_read_name (pid);

  if (g_strcmp0 (name, "gracewell") == 0)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                 "PID %d is 'gracewell run', which cannot upgrade its program. Restart the service",
                 pid);
  else if (!may_take_requests (pid))
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                 "PID %d (%s) does not take upgrades. The program has to call "
                 "gracewell_lifecycle_enable_upgrades(), and a start script has to end with 'exec'",
                 pid, name != NULL ? name : "gone");
  else
    return TRUE;

  return FALSE;
}

/* Anyone can connect, and only @pid is listened to. Returns its channel, or -1. */
static int
accept_from (int listener, pid_t pid)
{
  int channel;

  poll (&(struct pollfd){ listener, POLLIN, 0 }, 1, REPEAT_MSEC);
  while ((channel = accept4 (listener, NULL, NULL, SOCK_CLOEXEC)) >= 0 &&
         gw_request_get_peer (channel) != pid)
    close (channel);
  return channel;
}

static int
set_errno_error (GError **error, const char *problem, pid_t pid)
{
  int code = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code), "%s PID %d: %s", problem, pid,
               g_strerror (code));
  return -1;
}

static int
signal_until_connected (int listener, int token, pid_t pid, GError **error)
{
  gint64 deadline = g_get_monotonic_time () + ANSWER_PATIENCE;
  int channel = -1;

  while (channel < 0 && g_get_monotonic_time () < deadline)
    {
      if (sigqueue (pid, GW_REQUEST_SIGNAL, (union sigval){ .sival_int = token }) < 0)
        return set_errno_error (error, "Cannot signal", pid);
      channel = accept_from (listener, pid);
    }

  if (channel < 0)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
                 "PID %d does not answer. It has not enabled upgrades, is frozen, or is in another "
                 "network namespace, where 'systemctl reload' can reach it",
                 pid);
  return channel;
}

/* Returns the channel on which the service answers, or -1. */
static int
send_request (pid_t pid, GError **error)
{
  int token = g_random_int_range (1, G_MAXINT32) * (is_reload_command () ? -1 : 1);
  int listener = gw_request_listen (token);

  if (listener < 0)
    return set_errno_error (error, "Cannot make a socket to hear from", pid);

  int channel = signal_until_connected (listener, token, pid, error);

  close (listener);
  return channel;
}

/* The service keeps the deadlines, so this waits for as long as it lives. */
static gboolean
wait_for_result (int channel, pid_t pid, GError **error)
{
  g_autofree char *text = NULL;
  GwWord word = GW_WORD_NONE;

  while (word != GW_WORD_SERVING && word != GW_WORD_FAILED && word != GW_WORD_CANCEL &&
         word != GW_WORD_CLOSED)
    {
      g_clear_pointer (&text, g_free);
      word = gw_channel_receive (channel, G_MAXINT64, &text);
    }

  if (word == GW_WORD_CANCEL && is_reload_command ())
    g_usleep (STOP_SIGNAL_PATIENCE);

  if (word == GW_WORD_SERVING)
    gw_channel_wait_for (channel, GW_WORD_CLOSED, g_get_monotonic_time () + RETREAT_PATIENCE);
  else if (word != GW_WORD_CLOSED)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, text);
  else
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "PID %d ended during the upgrade", pid);

  close (channel);
  return word == GW_WORD_SERVING;
}

static void
print_error (const GError *error, const char *advice)
{
  g_autofree char *line = gw_text_clean (error->message, GW_TEXT_MAX);

  g_printerr ("%s: %s%s\n", g_get_prgname (), line, advice);
}

int
gw_upgrade_main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  pid_t pid;

  if (!parse_arguments (argv, &pid, &error))
    {
      print_error (error, "; see 'gracewell upgrade --help'");
      return GW_EXIT_USAGE;
    }

  if (is_reload_command ())
    succeed_when_stopped ();

  int channel = check_process (pid, &error) ? send_request (pid, &error) : -1;

  if (channel >= 0 && wait_for_result (channel, pid, &error))
    return EXIT_SUCCESS;

  print_error (error, "");
  return EXIT_FAILURE;
}
