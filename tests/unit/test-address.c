/* SPDX-License-Identifier: MIT */

#include "server/address.h"

#include <gracewell.h>

static void
test_spellings (void)
{
  static const char *const cases[][2] = {
    { "8080", "[::]:8080" },
    { " 8080\n", "[::]:8080" },
    { ":8080", "[::]:8080" },
    { "*:0", "[::]:0" },
    { "127.0.0.1:65535", "127.0.0.1:65535" },
    { "LocalHost:80", "127.0.0.1:80" },
    { "[0:0::1]:080", "[::1]:80" },
    { "[FE80::1]:80%lo", "[fe80::1]:80%1" },
    { "[fe80::1]:80%7", "[fe80::1]:80%7" },
    { "/run/a b:1%c", "/run/a b:1%c" },
    { "@name", "@name" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GSocketAddress) address = gw_address_parse (cases[i][0], NULL);
      g_autofree char *text = gw_address_to_string (address);

      g_assert_cmpstr (text, ==, cases[i][1]);
    }
}

static void
test_refusals (void)
{
  g_autofree char *too_long = g_strnfill (108, '/');
  const char *const cases[][2] = {
    { "", "expected a port" },
    { "127.0.0.1", "expected a port" },
    { "127.0.0.1:", "expected a port" },
    { "::1:80", "expected a port" },
    { "[127.0.0.1]:80", "expected a port" },
    { "[:80", "expected a port" },
    { "example.org:80", "expected a port" },
    { "run/socket", "an absolute path" },
    { "-1", "expected a port" },
    { "65536", "up to 65535" },
    { "127.0.0.1:80%lo", "only an IPv6" },
    { "[::1]:80%nowhere0", "no such network interface" },
    { "@", "no name" },
    { "a\033[2Jb", "a\\x1b[2Jb" },
    { too_long, "at most 107 bytes" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (gw_address_parse (cases[i][0], &error));
      g_assert_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID);
      g_assert_nonnull (strstr (error->message, cases[i][1]));
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/address/spellings", test_spellings);
  g_test_add_func ("/address/refusals", test_refusals);
  return g_test_run ();
}
