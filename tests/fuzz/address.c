/* SPDX-License-Identifier: MIT */

#include "server/address.h"

#include <string.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_autoptr (GError) error = NULL;
  g_autoptr (GSocketAddress) address = gw_address_parse (text, &error);

  if (address == NULL)
    {
      g_assert_true (g_utf8_validate (error->message, -1, NULL));
      g_assert_null (strpbrk (error->message, "\n\r\033"));
      return 0;
    }

  g_autofree char *written = gw_address_to_string (address);
  g_autoptr (GSocketAddress) reread = gw_address_parse (written, NULL);
  g_autofree char *rewritten = gw_address_to_string (reread);

  g_assert_cmpstr (rewritten, ==, written);
  return 0;
}
