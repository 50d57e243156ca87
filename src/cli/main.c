/* SPDX-License-Identifier: MIT */

#include "commands.h"

#include <glib.h>
#include <locale.h>
#include <stdlib.h>

typedef struct
{
  const char *name;
  int (*main) (int argc, char **argv);
  int locale_category; /* what it takes from the locale; each category costs a few files to load */
  const char *summary;
} Command;

static const Command commands[] = {
  { "audit", gw_audit_main, LC_ALL, "Show how each run of a service ended, from the journal" },
  { "check", gw_check_main, LC_ALL,
    "Find the settings of a service that lose a cleanup or a request" },
  { "run", gw_run_main, LC_CTYPE, "Run an unmodified program with hooks around its stop" },
  { "upgrade", gw_upgrade_main, LC_ALL,
    "Replace a running service with a new instance, while it serves" },
  { NULL },
};

static int
print_help (void)
{
  g_print ("Usage:\n  gracewell COMMAND [OPTION...]\n\n"
           "Stop services gracefully, and find out how they stopped.\n\nCommands:\n");
  for (const Command *command = commands; command->name != NULL; command++)
    g_print ("  %-12s %s\n", command->name, command->summary);
  g_print ("\nOptions:\n"
           "  -h, --help   Show this help\n"
           "  --version    Show the version\n\n"
           "'gracewell COMMAND --help' lists a command's options.\n");
  return EXIT_SUCCESS;
}

static int
print_version (void)
{
  g_print ("gracewell %s\n", GW_VERSION);
  return EXIT_SUCCESS;
}

static int
run_command (const Command *command, int argc, char **argv)
{
  g_autofree char *name = g_strconcat ("gracewell ", command->name, NULL);

  if (g_strcmp0 (argv[1], "--version") == 0)
    return print_version ();

  setlocale (command->locale_category, "");
  g_set_prgname (name);
  return command->main (argc, argv);
}

int
main (int argc, char **argv)
{
  if (argc < 2)
    {
      g_printerr ("gracewell: a command is needed; 'gracewell --help' lists them\n");
      return GW_EXIT_USAGE;
    }
  if (g_strv_contains ((const char *const[]){ "--help", "-h", "help", NULL }, argv[1]))
    return print_help ();
  if (g_str_equal (argv[1], "--version"))
    return print_version ();

  for (const Command *command = commands; command->name != NULL; command++)
    if (g_str_equal (argv[1], command->name))
      return run_command (command, argc - 1, argv + 1);

  g_autofree char *shown = g_strescape (argv[1], NULL);

  g_printerr ("gracewell: '%s' is not a command; 'gracewell --help' lists them\n", shown);
  return GW_EXIT_USAGE;
}
