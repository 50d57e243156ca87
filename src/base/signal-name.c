/* SPDX-License-Identifier: MIT */

#include "base/signal-name.h"

#include <signal.h>
#include <string.h>

/* Returns a name such as "SIGTERM" or "SIGRTMIN+3". */
char *
gw_signal_to_string (int signal_number)
{
  const char *name = sigabbrev_np (signal_number);

  if (name != NULL)
    return g_strconcat ("SIG", name, NULL);
  return g_strdup_printf ("SIGRTMIN%+d", signal_number - SIGRTMIN);
}

/* Reads a name in any case, with or without "SIG", or a number. Returns 0 if it is no signal. */
int
gw_signal_from_string (const char *text)
{
  g_autofree char *wanted = g_strstrip (g_ascii_strup (text, -1));
  guint64 number;

  if (g_ascii_string_to_unsigned (wanted, 10, 1, SIGRTMAX, &number, NULL))
    return (int) number;
  if (g_str_equal (wanted, "RTMIN") || g_str_equal (wanted, "SIGRTMIN"))
    return SIGRTMIN;

  for (int candidate = 1; candidate <= SIGRTMAX; candidate++)
    {
      g_autofree char *name = gw_signal_to_string (candidate);

      if (g_str_equal (wanted, name) || g_str_equal (wanted, name + strlen ("SIG")))
        return candidate;
    }

  return 0;
}
