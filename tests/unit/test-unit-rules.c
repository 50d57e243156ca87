/* SPDX-License-Identifier: MIT */

#include "manager/unit-rules.h"

#include <signal.h>
#include <string.h>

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

/* Adds each line of @text, with its words quoted as for a shell. */
static void
lines_add (GPtrArray *lines, const char *text)
{
  g_auto (GStrv) list = g_strsplit (text, "\n", -1);

  for (char **line = list; *line != NULL; line++)
    {
      char **words = NULL;

      g_assert_true (g_shell_parse_argv (*line, NULL, &words, NULL));
      g_ptr_array_add (lines, words);
    }
}

static GwUnitSettings *
unit_new_with_commands (const char *exec_start, const char *exec_stop)
{
  GwUnitSettings *unit = plain_unit_new ("a.service");

  g_test_message ("%s; %s", exec_start, exec_stop);
  lines_add (unit->exec_start, exec_start);
  lines_add (unit->exec_stop, exec_stop);
  return unit;
}

static void
assert_drop_in (const GwUnitSettings *unit, GwTrait traits, const char *expected)
{
  g_autoptr (GPtrArray) findings = gw_unit_rules_check (unit, traits);

  g_assert_cmpuint (findings->len, ==, 1);
  g_assert_cmpstr (((GwFinding *) findings->pdata[0])->drop_in, ==, expected);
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
    { "kill -0 $MAINPID", SIGTERM, "" },
    { "kill", SIGTERM, "" },
    { "/usr/sbin/nginx -s quit", SIGTERM, "exec-stop" },
    { "killall shop", SIGTERM, "exec-stop" },
    { "killall --wait shop", SIGTERM, "" },
    { "pg_ctl stop", SIGKILL, "" },
    { "kill -HUP $MAINPID", SIGTERM, "exec-stop" },
    { "pkill -x shop", SIGTERM, "exec-stop" },
    { "pkill -f 'shop --port'", SIGKILL, "exec-stop!" },
    { "pkill -x helper", SIGTERM, "" },
    { "pkill -x sho", SIGTERM, "" },
    { "pkill -9 helper", SIGTERM, "" },
    { "pkill helper", SIGKILL, "kill-signal" },
    { "rm -f /run/lock", SIGKILL, "kill-signal" },
    { "sleep 1", SIGKILL, "kill-signal" },
    { "sh -c 'kill $MAINPID'", SIGKILL, "exec-stop!" },
    { "bash -ec 'kill -INT \"$$MAINPID\" 2>/dev/null || true'", SIGTERM, "exec-stop!" },
    { "kill $MAINPID\nrm -f /run/lock", SIGKILL, "exec-stop!" },
    { "leave-pool\nkill -INT $MAINPID", SIGTERM, "exec-stop!" },
    { "kill -INT $MAINPID\nsleep 5", SIGTERM, "" },
    { "kill -USR1 $MAINPID\ntail --pid=$MAINPID -f /dev/null", SIGKILL, "" },
    { "sh -c 'kill $MAINPID; while kill -0 $MAINPID; do sleep 1; done'", SIGKILL, "" },
    { "sh -c 'kill $MAINPID; sleep 9; kill -9 $MAINPID'", SIGTERM, "" },
    { "shopctl stop\nkill -9 $MAINPID", SIGTERM, "" },
    { "sh -c 'echo stop >/run/shop.fifo'", SIGKILL, "" },
    { "touch /run/shop.stop\nsleep 5", SIGKILL, "" },
    { "start-stop-daemon --stop --retry QUIT/5 --pidfile /run/shop.pid", SIGKILL, "" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GwUnitSettings) unit =
          unit_new_with_commands ("/usr/bin/shop --port 80", cases[i].line);

      unit->kill_signal = cases[i].kill_signal;
      assert_findings (unit, 0, cases[i].expected);
      if (unit->kill_signal != SIGKILL)
        assert_findings (unit, GW_TRAIT_LIBRARY, "");
    }
}

static void
test_exec_stop_that_kills (void)
{
  static const char remove[] = "[Service]\nExecStop=\n";
  static const char *const cases[][2] = {
    { "/bin/kill -9 $MAINPID", remove },
    { "killall -s KILL shop", remove },
    { "kill $MAINPID\nkill -KILL $MAINPID", remove },
    { "kill -9 $MAINPID\nrm -f /run/lock", NULL },
    { "sh -c 'pkill helper; pkill -9 shop'", NULL },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GwUnitSettings) unit = unit_new_with_commands ("shop", cases[i][0]);

      assert_findings (unit, 0, "exec-stop!");
      assert_drop_in (unit, GW_TRAIT_LIBRARY, cases[i][1]);
    }
}

static void
test_exec_stop_that_cannot_stop (void)
{
  static const char *const lines[] = { "rm -f /run/lock", "sh -c 'cd /run && rm a; logger bye'" };

  for (gsize i = 0; i < G_N_ELEMENTS (lines); i++)
    {
      g_autoptr (GwUnitSettings) unit = unit_new_with_commands ("shop", lines[i]);

      assert_findings (unit, 0, "");
      unit->kill_mode = GW_KILL_MODE_PROCESS;
      assert_findings (unit, GW_TRAIT_BEHIND_SCRIPT, "start-script!");
      unit->kill_mode = GW_KILL_MODE_NONE;
      assert_drop_in (unit, 0, "[Service]\nKillMode=mixed\n");
      assert_findings (unit, GW_TRAIT_BEHIND_SCRIPT, "start-script kill-mode!");
      assert_drop_in (unit, GW_TRAIT_PERHAPS_BEHIND_SCRIPT, "[Service]\nKillMode=control-group\n");
    }
}

static void
test_exec_stop_behind_script (void)
{
  static const char *const cases[][2] = {
    { "kill -TERM $MAINPID", "start-script!" },
    { "kill $MAINPID\nsleep 5", "start-script!" },
    { "pkill java", "start-script!" },
    { "/opt/shop/stop.sh", "" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GwUnitSettings) unit = unit_new_with_commands ("/opt/start.sh", cases[i][0]);

      unit->kill_mode = GW_KILL_MODE_MIXED;
      assert_findings (unit, GW_TRAIT_BEHIND_SCRIPT, cases[i][1]);
    }
}

static void
test_bypassed_hooks (void)
{
  static const char *const cases[][2] = {
    { "start-stop-daemon --stop --pidfile /run/shop.pid", "bypassed-hooks!" },
    { "sh -c 'p=$$(cat /run/shop.pid); kill $$p; sleep 5'", "bypassed-hooks!" },
    { "pkill -x shop", "bypassed-hooks!" },
    { "nginx -s quit", "bypassed-hooks!" },
    { "redis-cli shutdown", "bypassed-hooks" },
    { "pkill helper", "bypassed-hooks" },
    { "kill $MAINPID\nsleep 5", "" },
    { "kill $MAINPID", "exec-stop" },
    { "rm -f /run/lock", "" },
    { "leave-pool", "" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GwUnitSettings) unit = unit_new_with_commands (
          "/usr/bin/env -u B A=1 gracewell run --stop-delay=2 -- shop", cases[i][0]);

      assert_findings (unit, GW_TRAIT_LIBRARY, cases[i][1]);
    }
}

static void
test_bypass_drop_in (void)
{
  static const char line[] = "start-stop-daemon --stop --retry QUIT/5 --pidfile /run/shop.pid";
  g_autoptr (GwUnitSettings) unit =
      unit_new_with_commands ("gracewell run --before-stop true shop", line);
  g_autoptr (GwUnitSettings) hookless =
      unit_new_with_commands ("gracewell run --signal INT shop --stop-delay 1", line);

  assert_findings (hookless, GW_TRAIT_LIBRARY, "");
  assert_drop_in (unit, GW_TRAIT_LIBRARY, "[Service]\nExecStop=\nKillSignal=SIGQUIT\n");
  lines_add (unit->exec_stop, "rm -f /run/lock");
  assert_drop_in (unit, GW_TRAIT_LIBRARY, NULL);
}

static gboolean
advice_has (const char *type, const char *exec_start, const char *words)
{
  g_autoptr (GwUnitSettings) unit = unit_new_with_commands (exec_start, "");

  g_free (unit->type);
  unit->type = g_strdup (type);
  unit->notify_access = GW_NOTIFY_ACCESS_NONE;

  g_autoptr (GPtrArray) findings = gw_unit_rules_check (unit, GW_TRAIT_LIBRARY);

  g_assert_cmpuint (findings->len, ==, 1);
  return strstr (((GwFinding *) findings->pdata[0])->problem, words) != NULL;
}

static void
test_advice_on_type (void)
{
  g_assert_true (advice_has ("simple", "shop", "Type=notify"));
  g_assert_false (advice_has ("oneshot", "gracewell run job", "Type=notify"));
  g_assert_false (advice_has ("forking", "shop", "Type=notify"));
  g_assert_true (advice_has ("forking", "env A=1 gracewell run shop", "--ready-when"));
  g_assert_false (advice_has ("forking", "gracewell run --ready-when true shop", "--ready-when"));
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
  g_test_add_func ("/unit-rules/exec-stop-that-kills", test_exec_stop_that_kills);
  g_test_add_func ("/unit-rules/exec-stop-that-cannot-stop", test_exec_stop_that_cannot_stop);
  g_test_add_func ("/unit-rules/exec-stop-behind-script", test_exec_stop_behind_script);
  g_test_add_func ("/unit-rules/bypassed-hooks", test_bypassed_hooks);
  g_test_add_func ("/unit-rules/bypass-drop-in", test_bypass_drop_in);
  g_test_add_func ("/unit-rules/advice-on-type", test_advice_on_type);
  g_test_add_func ("/unit-rules/trait-names", test_trait_names);
  return g_test_run ();
}
