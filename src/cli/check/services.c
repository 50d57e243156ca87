/* SPDX-License-Identifier: MIT */

/* Finds the services that a command line names, and gets their settings from the manager. */

#include "check/services.h"

#include "manager/unit-rules.h"

#include <gio/gio.h>
#include <glib/gstdio.h>
#include <string.h>

constexpr GTimeSpan PATIENCE = 25 * G_TIME_SPAN_SECOND;
constexpr int UNIT_NAME_MAX = 255;

#define MANAGER_NAME "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"

/* Stands for "%i" in the settings of a template. */
#define ANY_INSTANCE "INSTANCE"

G_DEFINE_AUTOPTR_CLEANUP_FUNC (sd_bus_message, sd_bus_message_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (sd_bus_error, sd_bus_error_free)

static void
service_free (gpointer data)
{
  GwService *service = data;

  gw_unit_settings_unref (service->settings);
  g_clear_pointer (&service->findings, g_ptr_array_unref);
  g_free (service);
}

GPtrArray *
gw_services_new (void)
{
  return g_ptr_array_new_with_free_func (service_free);
}

static gboolean
service_has_name (gconstpointer service, gconstpointer name)
{
  return g_str_equal (((const GwService *) service)->settings->name, name);
}

static gint64
file_get_realtime (const char *path)
{
  GStatBuf file;

  if (g_stat (path, &file) < 0)
    return 0;
  return (gint64) file.st_mtim.tv_sec * G_USEC_PER_SEC + file.st_mtim.tv_nsec / 1000;
}

static gint64
settings_get_edited_realtime (const GwUnitSettings *settings)
{
  gint64 newest = file_get_realtime (settings->unit_file);

  for (char **path = settings->drop_ins; *path != NULL; path++)
    {
      gint64 written = file_get_realtime (*path);

      newest = MAX (newest, written);
    }
  return newest;
}

static gboolean
services_add (GPtrArray *services, sd_bus *bus, const char *name, GError **error)
{
  if (g_ptr_array_find_with_equal_func (services, name, service_has_name, NULL))
    return TRUE;

  GwService service = { gw_unit_settings_ask (bus, name, PATIENCE, error) };

  if (service.settings == NULL)
    return FALSE;

  service.edited_realtime = settings_get_edited_realtime (service.settings);
  g_ptr_array_add (services, g_memdup2 (&service, sizeof service));
  return TRUE;
}

/* Calls one of the manager's ListUnits methods. The reply is left inside its array. */
static sd_bus_message *
list_units (sd_bus *bus, GError **error, const char *method, const char *types, ...)
{
  g_auto (sd_bus_error) failure = SD_BUS_ERROR_NULL;
  g_autoptr (sd_bus_message) call = NULL;
  g_autoptr (sd_bus_message) reply = NULL;
  va_list arguments;
  int result = sd_bus_message_new_method_call (bus, &call, MANAGER_NAME, MANAGER_PATH,
                                               MANAGER_NAME ".Manager", method);

  va_start (arguments, types);
  if (result >= 0)
    result = sd_bus_message_appendv (call, types, arguments);
  va_end (arguments);

  if (result >= 0)
    result = sd_bus_call (bus, call, PATIENCE, &failure, &reply);
  if (result >= 0)
    result = sd_bus_message_enter_container (reply, SD_BUS_TYPE_ARRAY, "(ssssssouso)");
  if (result >= 0)
    return g_steal_pointer (&reply);

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (-result),
               "Cannot ask the service manager: %s", failure.message ?: g_strerror (-result));
  return NULL;
}

static gboolean
read_unit (sd_bus_message *list, const char **name, const char **load_state)
{
  return sd_bus_message_read (list, "(ssssssouso)", name, NULL, load_state, NULL, NULL, NULL, NULL,
                              NULL, NULL, NULL) > 0;
}

/* Returns how many of the listed units are services with a unit file, or -1. */
static int
services_add_listed (GPtrArray *services, sd_bus *bus, sd_bus_message *list, GError **error)
{
  const char *name, *load_state;
  int count = 0;

  while (read_unit (list, &name, &load_state))
    if (g_str_equal (load_state, "loaded") && g_str_has_suffix (name, ".service"))
      {
        if (!services_add (services, bus, name, error))
          return -1;
        count++;
      }
  return count;
}

/* Adds the services that have a process now, or that will run an ExecStop= at the next shutdown. */
gboolean
gw_services_add_running (GPtrArray *services, sd_bus *bus, GError **error)
{
  g_autoptr (sd_bus_message) list =
      list_units (bus, error, "ListUnitsByPatterns", "asas", 4, "active", "reloading", "activating",
                  "deactivating", 1, "*.service");

  return list != NULL && services_add_listed (services, bus, list, error) >= 0;
}

static gboolean
refuse_name (GError **error, const char *name, const char *reason)
{
  g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT, "'%.*s' %s", UNIT_NAME_MAX, name,
               reason);
  return FALSE;
}

/* Returns how many services the manager has loaded that match, or -1. */
static int
services_add_loaded (GPtrArray *services, sd_bus *bus, const char *pattern, GError **error)
{
  g_autoptr (sd_bus_message) list =
      list_units (bus, error, "ListUnitsByPatterns", "asas", 0, 1, pattern);

  if (list == NULL)
    return -1;
  return services_add_listed (services, bus, list, error);
}

static gboolean
services_add_matching (GPtrArray *services, sd_bus *bus, const char *pattern, GError **error)
{
  int count = services_add_loaded (services, bus, pattern, error);

  if (count == 0)
    return refuse_name (error, pattern, "matches no service that the manager has loaded");
  return count > 0;
}

/* The manager resolves an alias, and reads the files of a unit that it has not needed yet. Errors
 * call @unit by @name. */
static gboolean
services_add_exact (
    GPtrArray *services, sd_bus *bus, const char *unit, const char *name, GError **error)
{
  g_autoptr (sd_bus_message) list = list_units (bus, error, "ListUnitsByNames", "as", 1, unit);
  const char *real_name, *load_state;

  if (list == NULL)
    return FALSE;
  if (!read_unit (list, &real_name, &load_state))
    return refuse_name (error, name, "is not the name of a unit");
  if (g_str_equal (load_state, "not-found"))
    return refuse_name (error, name, "is not known to the service manager");
  if (g_str_equal (load_state, "masked"))
    return refuse_name (error, name, "is masked, so it has no settings");
  if (!g_str_equal (load_state, "loaded"))
    return refuse_name (error, name, "cannot be loaded; 'systemctl status' says why");
  return services_add (services, bus, real_name, error);
}

/* The manager forgets an instance that has stopped, and has no settings for a template. So with no
 * instance loaded it is asked about one that is made up, which then takes the template's name. */
static gboolean
services_add_template (GPtrArray *services, sd_bus *bus, const char *stem, GError **error)
{
  g_autofree char *pattern = g_strconcat (stem, "*.service", NULL);
  g_autofree char *instance = g_strconcat (stem, ANY_INSTANCE ".service", NULL);
  g_autofree char *name = g_strconcat (stem, ".service", NULL);

  if (g_ptr_array_find_with_equal_func (services, name, service_has_name, NULL))
    return TRUE;

  int count = services_add_loaded (services, bus, pattern, error);
  guint place = services->len;

  if (count != 0)
    return count > 0;
  if (!services_add_exact (services, bus, instance, name, error))
    return FALSE;
  if (place < services->len)
    {
      GwUnitSettings *settings = ((GwService *) services->pdata[place])->settings;

      g_free (settings->name);
      settings->name = g_steal_pointer (&name);
    }
  return TRUE;
}

/* Adds what @word names, as systemctl reads it: ".service" may be left out, and it may be a glob.
 * A template stands for its loaded instances, or for itself if there are none. */
gboolean
gw_services_add_named (GPtrArray *services, sd_bus *bus, const char *word, GError **error)
{
  g_autofree char *stem = g_strstrip (g_utf8_make_valid (word, -1));

  if (strchr (stem, '/') != NULL)
    return refuse_name (error, stem, "is a path; install the unit, and give its name");
  if (g_regex_match_simple ("\\.(socket|target|device|(auto)?mount|swap|timer|path|slice|scope)$",
                            stem, 0, 0))
    return refuse_name (error, stem, "is not a service");

  if (g_str_has_suffix (stem, ".service") || g_str_has_suffix (stem, ".*"))
    *strrchr (stem, '.') = '\0';

  if (g_str_has_suffix (stem, "@") && strpbrk (stem, "*?[") == NULL)
    return services_add_template (services, bus, stem, error);

  const char *instances = g_str_has_suffix (stem, "@") ? "*" : "";
  g_autofree char *name = g_strconcat (stem, instances, ".service", NULL);

  if (strpbrk (name, "*?[") != NULL)
    return services_add_matching (services, bus, name, error);
  return services_add_exact (services, bus, name, name, error);
}
