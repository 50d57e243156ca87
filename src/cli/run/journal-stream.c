/* SPDX-License-Identifier: MIT */

/* The manager tags a service's output with the name of what it executes, which is now `gracewell`.
 * A tag is fixed by the first lines of a stream, so the program gets a new stream that differs from
 * the manager's in nothing else. sd_journal_stream_fd() will not do: it cannot name the unit, which
 * is how journald places the last lines of a process that has already gone. */

#include "run/journal-stream.h"

#include "base/text.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define STREAM_SOCKET "/run/systemd/journal/stdout"

/* All that the program's start waits for. An answer usually takes a few milliseconds. */
constexpr GTimeSpan SETTINGS_TIMEOUT = 250 * G_TIME_SPAN_MILLISECOND;

/* What the manager asks for, so that a burst of output does not block. */
constexpr int SEND_BUFFER = 8 * 1024 * 1024;

/* Returns what $JOURNAL_STREAM says of a stream. */
char *
gw_journal_stream_identify (int fd)
{
  struct stat status = {};

  fstat (fd, &status);
  return g_strdup_printf ("%ju:%ju", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino);
}

gboolean
gw_journal_stream_is_managers (int fd)
{
  g_autofree char *identity = gw_journal_stream_identify (fd);

  return g_strcmp0 (identity, g_getenv ("JOURNAL_STREAM")) == 0;
}

static gboolean
is_tagged_with_our_name (const GwUnitSettings *settings)
{
  if (settings->syslog_identifier[0] != '\0' || settings->exec_start->len == 0)
    return FALSE;

  char **words = settings->exec_start->pdata[0];
  g_autofree char *tag = g_path_get_basename (words[0]);

  return g_str_equal (tag, program_invocation_short_name);
}

/* Returns NULL if the program is to keep our stream, as it does where the unit's own choice of a
 * tag cannot be known. */
char *
gw_journal_stream_make_header (GwOwnUnit *unit, const char *program_name)
{
  if (!gw_journal_stream_is_managers (STDOUT_FILENO) &&
      !gw_journal_stream_is_managers (STDERR_FILENO))
    return NULL;

  const GwUnitSettings *settings = gw_own_unit_wait_for_settings (unit, SETTINGS_TIMEOUT);

  if (settings == NULL || !is_tagged_with_our_name (settings))
    return NULL;

  g_autofree char *tag = gw_text_clean (program_name, GW_NAME_MAX);
  const char *target = settings->standard_error;

  if (gw_journal_stream_is_managers (STDOUT_FILENO))
    target = settings->standard_output;

  /* The last three lines forward the stream to syslog, to the kernel's log and to the console. */
  return g_strdup_printf ("%s\n%s\n%d\n%d\n0\n%d\n%d\n", tag,
                          settings->is_user ? "" : settings->name, settings->syslog_priority,
                          settings->syslog_level_prefix, g_str_has_prefix (target, "kmsg"),
                          g_str_has_suffix (target, "+console"));
}

/* Returns a new stream, or -1. */
int
gw_journal_stream_open (const char *header)
{
  struct sockaddr_un address = { AF_UNIX, STREAM_SOCKET };
  int stream = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

  if (stream < 0)
    return -1;

  if (connect (stream, (struct sockaddr *) &address, sizeof address) != 0 ||
      send (stream, header, strlen (header), MSG_NOSIGNAL) < 0)
    {
      close (stream);
      return -1;
    }

  shutdown (stream, SHUT_RD);
  setsockopt (stream, SOL_SOCKET, SO_SNDBUF, &(int){ SEND_BUFFER }, sizeof (int));
  return stream;
}
