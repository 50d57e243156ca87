/* SPDX-License-Identifier: MIT */

/* A service with a bus name and children, for the tests. It obeys each argument before it starts,
 * and then each line on stdin. A command is split like a shell's, and is one of:
 *
 *   own, own-first           take the name org.example.Echo on the session bus
 *   peers ADDRESS            serve peer-to-peer connections
 *   start|pre-stop|stop ACT  add a hook that prints ACT, and then does it: see run_hook()
 *   go                       end the hook that waits
 *   hold, release            take and release a hold
 *   idle TIME                set the idle timeout
 *   upgrades                 enable upgrades
 *   worker|helper SCRIPT     spawn a shell
 *   child HOW SIGNAL SCRIPT  the same, where HOW has any of the words in spawn_child()
 *   if-exists FILE COMMAND   obey COMMAND if there is such a file
 *   return                   as an argument: return from main without running the lifecycle
 *   exit                     call exit()
 *
 * Anything else is printed. */

#include "drive.h"

#include <glib-unix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NAME "org.example.Echo"
#define PATH "/org/example/Echo"

static const char interface_xml[] =
    "<node><interface name='" NAME "'><method name='Echo'><arg type='s'/><arg type='u'/>"
    "<arg type='s' direction='out'/></method><signal name='Goodbye'/></interface></node>";

static GracewellLifecycle *lifecycle;
static GDBusConnection *bus;
static GDBusServer *server;
static GDBusMethodInvocation *ignored;
static GracewellWork *waiting;
static GracewellWork *hold;

static void
say (const char *event)
{
  g_print ("%s\n", event);
}

static gboolean
answer (gpointer invocation)
{
  g_autofree char *pid = g_strdup_printf ("%d", getpid ());
  const char *text;

  g_variant_get_child (g_dbus_method_invocation_get_parameters (invocation), 0, "&s", &text);
  if (g_str_has_prefix (text, "say"))
    g_print ("answered %s\n", text);
  if (g_str_equal (text, "pid"))
    text = pid;
  g_dbus_method_invocation_return_value (invocation, g_variant_new ("(s)", text));
  return G_SOURCE_REMOVE;
}

static void
answer_long_poll (GCancellable *cancellable, gpointer invocation)
{
  answer (invocation);
}

/* The text says what becomes of the call. */
static void
on_call (GDBusConnection *connection,
         const char *sender,
         const char *path,
         const char *interface,
         const char *method,
         GVariant *arguments,
         GDBusMethodInvocation *invocation,
         gpointer data)
{
  g_autoptr (GracewellWork) own_hold = gracewell_lifecycle_hold (lifecycle, "handler", NULL);
  const char *text;
  guint32 delay_ms;

  g_variant_get (arguments, "(&su)", &text, &delay_ms);
  if (g_str_has_prefix (text, "say"))
    g_print ("called %s by %s\n", text, sender != NULL ? sender : "a peer");

  if (g_str_equal (text, "answer the ignored"))
    answer (g_steal_pointer (&ignored));

  if (g_str_equal (text, "drop"))
    g_object_unref (invocation);
  else if (g_str_equal (text, "ignore"))
    ignored = invocation;
  else if (g_str_equal (text, "long poll"))
    g_cancellable_connect (gracewell_lifecycle_get_cancellable (lifecycle, GRACEWELL_PHASE_RUNNING),
                           G_CALLBACK (answer_long_poll), invocation, NULL);
  else if (g_str_equal (text, "needs a hold") && own_hold == NULL)
    g_dbus_method_invocation_return_dbus_error (invocation, NAME ".TooLate", "No hold");
  else
    g_timeout_add (delay_ms, answer, invocation);
}

static void
export_object (GDBusConnection *connection)
{
  static const GDBusInterfaceVTable vtable = { on_call };
  g_autoptr (GDBusNodeInfo) node = g_dbus_node_info_new_for_xml (interface_xml, NULL);

  g_dbus_connection_register_object (connection, PATH, node->interfaces[0], &vtable, NULL, NULL,
                                     NULL);
}

static gboolean
on_peer (GDBusServer *source, GDBusConnection *connection, gpointer data)
{
  export_object (connection);
  gracewell_lifecycle_add_dbus_connection (lifecycle, connection);
  return TRUE;
}

static void
serve_peers (const char *address)
{
  g_autofree char *guid = g_dbus_generate_guid ();

  server = g_dbus_server_new_sync (address, G_DBUS_SERVER_FLAGS_NONE, guid, NULL, NULL, NULL);
  g_signal_connect (server, "new-connection", G_CALLBACK (on_peer), NULL);
  g_dbus_server_start (server);
}

static void
on_registered (GObject *connection, GAsyncResult *result, gpointer data)
{
  g_autoptr (GracewellWork) work = data;
  g_autoptr (GError) error = NULL;
  [[maybe_unused]] g_autoptr (GVariant) reply = g_dbus_connection_call_finish (bus, result, &error);

  gracewell_work_finish (work, error);
}

static void obey (const char *line);

static gboolean
run_hook (GracewellWork *work, gpointer data, GError **error)
{
  const char *act = gracewell_work_get_name (work);

  say (act);
  if (g_str_equal (act, "wait"))
    waiting = gracewell_work_defer (work);
  else if (g_str_equal (act, "export"))
    export_object (bus);
  else if (g_str_equal (act, "goodbye"))
    g_dbus_connection_emit_signal (bus, NULL, PATH, NAME, "Goodbye", NULL, NULL);
  else if (g_str_equal (act, "register"))
    g_dbus_connection_call (bus, "org.example.Registry", "/", "org.example.Registry", "Register",
                            NULL, NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, on_registered,
                            gracewell_work_defer (work));
  else if (g_str_has_prefix (act, "fail-if "))
    return !g_file_test (act + strlen ("fail-if "), G_FILE_TEST_EXISTS);
  else if (g_str_has_prefix (act, "do "))
    obey (act + strlen ("do "));
  return TRUE;
}

static void
change_umask (gpointer data)
{
  umask (0123);
}

static void
signal_self (GObject *child, GAsyncResult *result, gpointer data)
{
  raise (SIGTERM);
}

static void
report_spawn (GSubprocess *child, GError **error)
{
  if (child == NULL)
    g_print ("refused: %s\n", (*error)->message);
  g_clear_object (&child);
}

static GSubprocess *
spawn_child (const char *how, int stop_signal, const char *const *argv, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (strstr (how, "inherit") ? G_SUBPROCESS_FLAGS_INHERIT_FDS : 0);
  GracewellChildFlags flags = (strstr (how, "optional") ? GRACEWELL_CHILD_FLAGS_OPTIONAL : 0) |
                              (strstr (how, "early") ? GRACEWELL_CHILD_FLAGS_STOP_EARLY : 0) |
                              (strstr (how, "late") ? GRACEWELL_CHILD_FLAGS_STOP_LATE : 0);

  if (strstr (how, "setup"))
    g_subprocess_launcher_set_child_setup (launcher, change_umask, NULL, NULL);
  if (strstr (how, "no-shell"))
    argv += 2;

  GSubprocess *child =
      gracewell_lifecycle_spawn_full (lifecycle, launcher, argv, flags, stop_signal, error);

  if (strstr (how, "follow"))
    g_subprocess_wait_async (child, NULL, signal_self, NULL);
  return child;
}

static gboolean
obey_spawn (char **words, int n_words)
{
  const char *argv[] = { "sh", "-c", words[n_words - 1], NULL };
  g_autoptr (GError) error = NULL;

  if (g_str_equal (words[0], "worker"))
    report_spawn (gracewell_lifecycle_spawn (lifecycle, NULL, argv, &error), &error);
  else if (g_str_equal (words[0], "helper"))
    report_spawn (gracewell_lifecycle_spawn_helper (lifecycle, NULL, argv, &error), &error);
  else if (g_str_equal (words[0], "child"))
    report_spawn (spawn_child (words[1], (int) g_ascii_strtoll (words[2], NULL, 10), argv, &error),
                  &error);
  else
    return FALSE;
  return TRUE;
}

static gboolean
obey_hook (char **words)
{
  if (g_str_equal (words[0], "start"))
    gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, words[1], run_hook, NULL, NULL);
  else if (g_str_equal (words[0], "pre-stop"))
    gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_PRE_STOP, words[1], run_hook, NULL, NULL);
  else if (g_str_equal (words[0], "stop"))
    gracewell_lifecycle_on_stop (lifecycle, words[1], run_hook, NULL, NULL);
  else
    return FALSE;
  return TRUE;
}

static void
obey (const char *line)
{
  g_auto (GStrv) words = NULL;
  int n_words;
  GTimeSpan span;

  if (!g_shell_parse_argv (line, &n_words, &words, NULL) || obey_spawn (words, n_words) ||
      obey_hook (words))
    return;

  if (g_str_has_prefix (line, "own"))
    bus = g_bus_get_sync (G_BUS_TYPE_SESSION, NULL, NULL);

  if (g_str_equal (line, "own"))
    gracewell_lifecycle_own_bus_name (lifecycle, bus, NAME, G_BUS_NAME_OWNER_FLAGS_NONE);
  else if (g_str_equal (line, "own-first"))
    gracewell_lifecycle_own_bus_name_first (lifecycle, bus, NAME, G_BUS_NAME_OWNER_FLAGS_NONE);
  else if (g_str_equal (words[0], "peers"))
    serve_peers (words[1]);
  else if (g_str_equal (words[0], "idle") && gracewell_time_span_parse (words[1], &span, NULL))
    gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_IDLE, span);
  else if (g_str_equal (line, "upgrades"))
    gracewell_lifecycle_enable_upgrades (lifecycle);
  else if (g_str_equal (line, "hold"))
    hold = gracewell_lifecycle_hold (lifecycle, "work", NULL);
  else if (g_str_equal (line, "release"))
    g_clear_pointer (&hold, gracewell_work_unref);
  else if (g_str_equal (line, "go"))
    {
      gracewell_work_finish (waiting, NULL);
      g_clear_pointer (&waiting, gracewell_work_unref);
    }
  else if (g_str_equal (words[0], "if-exists") && g_file_test (words[1], G_FILE_TEST_EXISTS))
    obey (words[2]);
  else if (g_str_equal (line, "exit"))
    exit (EXIT_SUCCESS);
  else
    say (line);
}

static gboolean
on_input (int fd, GIOCondition condition, gpointer data)
{
  char line[256];

  if (fgets (line, sizeof line, stdin) == NULL)
    return G_SOURCE_REMOVE;

  obey (g_strchomp (line));
  return G_SOURCE_CONTINUE;
}

int
main (int argc, char **argv)
{
  lifecycle = gracewell_lifecycle_new ();
  setvbuf (stdin, NULL, _IONBF, 0);
  g_unix_fd_add (STDIN_FILENO, G_IO_IN | G_IO_HUP, on_input, NULL);
  for (int i = 1; i < argc; i++)
    obey (argv[i]);

  int status =
      g_strv_contains ((const char *const *) argv, "return") ? 1 : drive_lifecycle (lifecycle);

  g_clear_object (&lifecycle);
  g_clear_object (&ignored);
  return status;
}
