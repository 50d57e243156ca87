/* SPDX-License-Identifier: MIT */

/* The little text that `gracewell run` reads and writes itself. */

#include "run/words.h"

#include "audit/text.h"

#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Takes what kill(1) does: a number, or a name in any case, with or without SIG. Gives 0 for no
 * signal. */
int
gw_parse_signal (const char *text)
{
  g_autofree char *word = g_strstrip (g_ascii_strup (text, -1));
  guint64 given = 0;

  g_ascii_string_to_unsigned (word, 10, 1, SIGRTMAX, &given, NULL);
  for (int number = 1; number <= SIGRTMAX; number = number == SIGSYS ? SIGRTMIN : number + 1)
    {
      g_autofree char *name = gw_name_signal (number);

      if (given == (guint64) number || g_str_equal (word, name) ||
          g_str_equal (word, name + strlen ("SIG")))
        return number;
    }

  return 0;
}

char *
gw_name_signal (int number)
{
  if (sigabbrev_np (number) != NULL)
    return g_strdup_printf ("SIG%s", sigabbrev_np (number));
  return g_strdup_printf ("SIGRTMIN%s%.0d", number > SIGRTMIN ? "+" : "", number - SIGRTMIN);
}

GwNotice
gw_parse_notice (const char *text)
{
  g_auto (GStrv) lines = g_strsplit_set (text, "\n\r", -1);
  GwNotice notice = { 0 };

  for (char **line = lines; *line != NULL; line++)
    if (g_str_equal (*line, "READY=1"))
      notice.is_ready = TRUE;
    else if (g_str_has_prefix (*line, "STATUS=") && notice.status == NULL)
      notice.status = g_strdup (strchr (*line, '=') + 1);
    else if (g_str_has_prefix (*line, "EXTEND_TIMEOUT_USEC="))
      g_ascii_string_to_signed (strchr (*line, '=') + 1, 10, 0, G_MAXINT64, &notice.extension,
                                NULL);

  return notice;
}

/* Writes one line beside the library's records; in the journal it is a warning. */
void
gw_warn (const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree char *line = gw_printable_vprintf (format, args);
  va_end (args);

  g_printerr ("%s%s\n",
              g_log_writer_is_journald (STDERR_FILENO) ? SD_WARNING : "gracewell: ", line);
}
