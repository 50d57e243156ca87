/* SPDX-License-Identifier: MIT */

/* `gracewell check`. services.c gets the settings, the audit gives the recent runs, and traits.c
 * works out what each program needs. The library's own rules and those of history.c then judge each
 * service, and report.c words the result. */

#include "audit/recent.h"
#include "audit/text.h"
#include "check/history.h"
#include "check/processes.h"
#include "check/report.h"
#include "check/stop-timeout.h"
#include "check/traits.h"
#include "commands.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int EXIT_FAULT = 1;
constexpr int EXIT_NOT_CHECKED = 2;

constexpr int RECENT_RUNS = 6; /* the current one, and five before it */

typedef struct
{
  gboolean user;
  gboolean json;
  GStrv units; /* (owned) (nullable): NULL for every running service */
} Options;

static void
options_clear (Options *options)
{
  g_strfreev (options->units);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, options_clear)

static gboolean
options_parse (Options *options, int argc, char **argv, GError **error)
{
  const GOptionEntry entries[] = {
    { "user", 0, 0, G_OPTION_ARG_NONE, &options->user, "Check your own user's services" },
    { "system", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options->user,
      "Check the system's services (the default)" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &options->json, "Print a line of JSON for each service" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->units, NULL, "[UNIT...]" },
    { NULL },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (
      context, "Say which settings of a service will lose a cleanup or a request, "
               "and how to\nmend them. With no UNIT, check every running service.");
  g_option_context_set_description (context, "It exits with 1 if it finds a fault, and with 2 if "
                                             "something could not be checked.");
  g_option_context_add_main_entries (context, entries, NULL);
  return g_option_context_parse (context, &argc, &argv, error);
}

static gboolean
complain_and_clear (GError **error)
{
  gw_complain ("%s", (*error)->message);
  g_clear_error (error);
  return FALSE;
}

/* Returns FALSE, having said why, if any service is missing from @services. */
static gboolean
find_services (GPtrArray *services, const Options *options)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (sd_bus) bus =
      gw_unit_settings_connect (options->user ? getuid () : GW_SYSTEM_MANAGER, &error);
  gboolean found_all = TRUE;

  if (bus == NULL)
    {
      gw_complain ("%s; is systemd running%s?", error->message,
                   options->user ? " for this user" : ", with its system bus");
      return FALSE;
    }
  if (options->units == NULL)
    return gw_services_add_running (services, bus, &error) || complain_and_clear (&error);

  for (char **word = options->units; *word != NULL; word++)
    if (!gw_services_add_named (services, bus, *word, &error))
      found_all = complain_and_clear (&error);
  return found_all;
}

static int
compare_findings (gconstpointer a, gconstpointer b)
{
  return (*(GwFinding *const *) b)->is_fault - (*(GwFinding *const *) a)->is_fault;
}

static int
compare_services (gconstpointer a, gconstpointer b)
{
  const GwService *first = *(GwService *const *) a;
  const GwService *second = *(GwService *const *) b;
  int by_faults = (int) gw_service_count_faults (second) - (int) gw_service_count_faults (first);

  if (by_faults != 0)
    return by_faults;
  if (first->findings->len != second->findings->len)
    return (int) second->findings->len - (int) first->findings->len;
  return strcmp (first->settings->name, second->settings->name);
}

static GHashTable *
find_recent_runs (GPtrArray *services, gboolean user)
{
  g_autofree const char **names = g_new0 (const char *, services->len + 1);

  for (guint i = 0; i < services->len; i++)
    names[i] = ((GwService *) services->pdata[i])->settings->name;
  return gw_recent_runs_find (names, user, RECENT_RUNS);
}

/* Gives each service its findings, and puts the worst first. */
static void
check_services (GPtrArray *services, gboolean user)
{
  g_autoptr (GHashTable) runs_by_unit = find_recent_runs (services, user);
  g_autoptr (GHashTable) tcp_listeners = gw_tcp_listeners_read ();
  gboolean found_runs = FALSE;

  for (guint i = 0; i < services->len; i++)
    {
      GwService *service = services->pdata[i];
      GArray *runs = g_hash_table_lookup (runs_by_unit, service->settings->name);
      GwTrait traits = gw_traits_find (service->settings, runs, tcp_listeners);

      service->findings = gw_unit_rules_check (service->settings, traits);
      service->n_recent_stops = gw_stop_timeout_count_stops (runs);
      gw_history_check (service, traits, runs, service->findings);
      g_ptr_array_sort (service->findings, compare_findings);
      found_runs |= runs->len > 0;
      if (service->settings->needs_daemon_reload)
        gw_complain ("the files of %s have changed; run 'systemctl %sdaemon-reload' to check them",
                     service->settings->name, user ? "--user " : "");
    }
  g_ptr_array_sort (services, compare_services);

  if (!found_runs && !user && geteuid () != 0)
    gw_complain (
        "found no runs in the journal; run as root to check recent stops and processes too");
}

static gboolean
print_report (GPtrArray *services, const Options *options)
{
  g_auto (GwPage) page;

  gw_page_init (&page);
  if (options->json)
    gw_report_json (page.text, services);
  else if (options->units == NULL)
    gw_report_overview (&page, services);
  else
    gw_report_named (&page, services);
  return gw_page_print (&page, !options->json);
}

int
gw_check_main (int argc, char **argv)
{
  g_auto (Options) options = {};
  g_autoptr (GPtrArray) services = gw_services_new ();
  g_autoptr (GError) error = NULL;

  if (!options_parse (&options, argc, argv, &error))
    {
      gw_complain ("%s; see 'gracewell check --help'", error->message);
      return GW_EXIT_USAGE;
    }

  gboolean found_all = find_services (services, &options);

  if (services->len == 0 && !found_all)
    return EXIT_NOT_CHECKED;

  check_services (services, options.user);
  if (!print_report (services, &options) || !found_all)
    return EXIT_NOT_CHECKED;
  if (services->len > 0 && gw_service_count_faults (services->pdata[0]) > 0)
    return EXIT_FAULT;
  return EXIT_SUCCESS;
}
