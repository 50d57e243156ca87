/* SPDX-License-Identifier: MIT */

#include "run/words.h"

#include <string.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autofree char *text = g_strndup ((const char *) data, size);
  GwNotice notice = gw_parse_notice (text);
  g_autofree char *status = notice.status;
  int number = gw_parse_signal (text);

  g_assert_true (status == NULL || strpbrk (status, "\n\r") == NULL);
  g_assert_true (!notice.is_ready || strstr (text, "READY=1") != NULL);
  g_assert_cmpint (notice.extension, >=, 0);

  if (number != 0)
    {
      g_autofree char *name = gw_name_signal (number);

      g_assert_cmpint (gw_parse_signal (name), ==, number);
    }

  return 0;
}
