/* SPDX-License-Identifier: MIT */

#include "manager/unit-rules.h"

#include <signal.h>

/* A unit with Type=notify and nothing else. */
static GwUnitSettings *
plain_unit_new (const char *name)
{
  GwUnitSettings *unit = gw_unit_settings_new (name);

  g_free (unit->type);
  g_free (unit->restart);
  unit->type = g_strdup ("notify");
  unit->restart = g_strdup ("no");
  unit->notify_access = GW_NOTIFY_ACCESS_MAIN;
  unit->stop_timeout = 90 * G_TIME_SPAN_SECOND;
  unit->start_limit_interval = 10 * G_TIME_SPAN_SECOND;
  unit->start_limit_burst = 5;
  return unit;
}

/* @expected lists the rules that find something, each with "!" if it is a fault. */
static void
assert_findings (const GwUnitSettings *unit, GwTrait traits, const char *expected)
{
  g_autoptr (GPtrArray) findings = gw_unit_rules_check (unit, traits);
  g_autoptr (GString) found = g_string_new (NULL);

  for (guint i = 0; i < findings->len; i++)
    {
      const GwFinding *finding = findings->pdata[i];

      g_string_append_printf (found, "%s%s ", finding->rule, finding->is_fault ? "!" : "");
    }
  g_assert_cmpstr (g_strchomp (found->str), ==, expected);
}

static void
test_plain_unit (void)
{
  g_autoptr (GwUnitSettings) unit = plain_unit_new ("a.service");

  assert_findings (unit, 0, "");
  assert_findings (unit, GW_TRAIT_LIBRARY, "");
  assert_findings (unit, GW_TRAIT_LIBRARY | GW_TRAIT_CHILDREN, "kill-mode!");
  assert_findings (unit, GW_TRAIT_LIBRARY | GW_TRAIT_UPGRADES, "upgrade");
  assert_findings (unit, GW_TRAIT_LIBRARY | GW_TRAIT_KEEPS_DESCRIPTORS, "store-size!");
  assert_findings (unit, GW_TRAIT_LIBRARY | GW_TRAIT_SERVER, "store-size! start-limit! restart");

  unit->has_socket_unit = TRUE;
  unit->start_limit_burst = 50;
  assert_findings (unit, GW_TRAIT_LIBRARY | GW_TRAIT_SERVER, "store-size");
}

static void
test_scope (void)
{
  g_autoptr (GwUnitSettings) unit = gw_unit_settings_new ("session-1.scope");

  assert_findings (unit, GW_TRAIT_LIBRARY | GW_TRAIT_CHILDREN | GW_TRAIT_SERVER, "");
}

/* The advice for a script must never be the KillMode= that makes it worse. */
static void
test_behind_script (void)
{
  g_autoptr (GwUnitSettings) unit = plain_unit_new ("a.service");
  GwTrait traits = GW_TRAIT_LIBRARY | GW_TRAIT_BEHIND_SCRIPT;

  assert_findings (unit, traits, "start-script notify-access!");
  unit->notify_access = GW_NOTIFY_ACCESS_ALL;
  assert_findings (unit, traits, "start-script");
  assert_findings (unit, traits | GW_TRAIT_CHILDREN, "start-script!");
  unit->kill_mode = GW_KILL_MODE_MIXED;
  assert_findings (unit, traits, "start-script!");
  unit->kill_mode = GW_KILL_MODE_PROCESS;
  assert_findings (unit, traits, "start-script!");
}

static void
test_exec_stop (void)
{
  static const struct
  {
    const char *line;
    int kill_signal;
    const char *expected;
  } cases[] = {
    { "/bin/kill -QUIT $MAINPID", SIGTERM, "exec-stop!" },
    { "kill -s SIGINT ${MAINPID}", SIGTERM, "exec-stop!" },
    { "kill --signal 2 $MAINPID", SIGTERM, "exec-stop!" },
    { "kill $MAINPID", SIGKILL, "exec-stop!" },
    { "kill $MAINPID", SIGTERM, "exec-stop" },
    { "kill -QUIT $MAINPID", SIGCONT, "" },
    { "kill -9 $MAINPID", SIGTERM, "" },
    { "kill -0 $MAINPID", SIGTERM, "" },
    { "kill", SIGTERM, "" },
    { "/usr/sbin/nginx -s quit", SIGTERM, "exec-stop" },
    { "killall shop", SIGTERM, "exec-stop" },
    { "killall --wait shop", SIGTERM, "" },
    { "pg_ctl stop", SIGKILL, "" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GwUnitSettings) unit = plain_unit_new ("a.service");

      g_test_message ("%s", cases[i].line);
      unit->kill_signal = cases[i].kill_signal;
      g_ptr_array_add (unit->exec_stop, g_strsplit (cases[i].line, " ", -1));
      assert_findings (unit, 0, cases[i].expected);
      if (unit->kill_signal != SIGKILL)
        assert_findings (unit, GW_TRAIT_LIBRARY, "");
    }
}

static void
test_trait_names (void)
{
  g_autofree char *text = gw_traits_to_string (GW_TRAIT_LIBRARY | GW_TRAIT_SERVER);

  g_assert_cmpstr (text, ==, "library server");
  g_assert_cmpuint (gw_traits_from_string ("newer upgrades"), ==, GW_TRAIT_UPGRADES);

  for (GwTrait traits = 0; traits < 2 * GW_TRAIT_STORE_FULL; traits++)
    {
      g_autofree char *words = gw_traits_to_string (traits);

      g_assert_cmpuint (gw_traits_from_string (words), ==, traits);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/unit-rules/plain-unit", test_plain_unit);
  g_test_add_func ("/unit-rules/scope", test_scope);
  g_test_add_func ("/unit-rules/behind-script", test_behind_script);
  g_test_add_func ("/unit-rules/exec-stop", test_exec_stop);
  g_test_add_func ("/unit-rules/trait-names", test_trait_names);
  return g_test_run ();
}
