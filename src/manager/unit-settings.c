/* SPDX-License-Identifier: MIT */

/* Asks a manager for a unit's settings.
 *
 * The manager's private socket is tried first. It admits root and the manager's own user, and it
 * works with no bus daemon: in early boot, in late shutdown and in a session without a bus. Anyone
 * else goes through the system bus. Connecting to that is harmless at any time: its socket listens
 * only while the daemon may be started, and the manager starts nothing for a socket that it is
 * about to stop.
 *
 * A process that asks about its own unit asks for each property by name, which keeps every message
 * small and spares the manager a search of the folders of units. The command gets all properties at
 * once, since the manager reads a stopped unit's files anew for each question.
 *
 * The sockets' paths are fixed, and not taken from the environment, which the program may have
 * cleared or may be changing on another thread. */

#include "manager/unit-settings.h"

#include <errno.h>
#include <gio/gio.h>
#include <signal.h>
#include <string.h>

#define MANAGER_NAME "org.freedesktop.systemd1"
#define PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"
#define UNIT_PATH_PREFIX "/org/freedesktop/systemd1/unit"
#define OWN_UNIT_PATH UNIT_PATH_PREFIX "/self"

/* More questions at once would save round trips, but the memory that they take is never returned. */
constexpr int BATCH_SIZE = 6;

/* Each reader stores the value in @reply at @field, and returns a negative errno if it cannot. */
typedef int (*Reader) (sd_bus_message *reply, gpointer field);

/* For a boolean or a 32-bit number. */
static int
read_number (sd_bus_message *reply, gpointer field)
{
  char type = 0;

  sd_bus_message_peek_type (reply, &type, NULL);
  if (type != SD_BUS_TYPE_BOOLEAN && type != SD_BUS_TYPE_INT32 && type != SD_BUS_TYPE_UINT32)
    return -EBADMSG;
  return sd_bus_message_read_basic (reply, type, field);
}

static int
read_time_span (sd_bus_message *reply, gpointer field)
{
  guint64 usec = 0;
  int result = sd_bus_message_read (reply, "t", &usec);

  *(GTimeSpan *) field = MIN (usec, GW_UNIT_INFINITY);
  return result;
}

static int
read_string (sd_bus_message *reply, gpointer field)
{
  const char *text = "";
  int result = sd_bus_message_read (reply, "s", &text);

  g_free (*(char **) field);
  *(char **) field = g_strdup (text);
  return result;
}

static int
read_strings (sd_bus_message *reply, gpointer field)
{
  GStrv strings = NULL;
  int result = sd_bus_message_read_strv (reply, &strings);

  if (strings != NULL)
    {
      g_strfreev (*(GStrv *) field);
      *(GStrv *) field = strings;
    }
  return result;
}

/* The manager shows the "-" of a directory that may be missing as "!". */
static int
read_directory (sd_bus_message *reply, gpointer field)
{
  int result = read_string (reply, field);
  char *path = *(char **) field;

  if (path[0] == '!')
    memmove (path, path + 1, strlen (path));
  return result;
}

/* Stores the position of the value among @names. A value that is new to us changes nothing. */
static int
read_choice (sd_bus_message *reply, int *field, const char *const *names)
{
  const char *name = "";
  int result = sd_bus_message_read (reply, "s", &name);

  for (int i = 0; names[i] != NULL; i++)
    if (g_str_equal (name, names[i]))
      *field = i;
  return result;
}

static int
read_kill_mode (sd_bus_message *reply, gpointer field)
{
  return read_choice (reply, field,
                      (const char *[]){ "control-group", "mixed", "process", "none", NULL });
}

static int
read_notify_access (sd_bus_message *reply, gpointer field)
{
  return read_choice (reply, field, (const char *[]){ "none", "main", "exec", "all", NULL });
}

static int
read_preserve (sd_bus_message *reply, gpointer field)
{
  return read_choice (reply, field, (const char *[]){ "no", "restart", "yes", NULL });
}

static int
read_has_socket (sd_bus_message *reply, gpointer field)
{
  g_auto (GStrv) triggers = NULL;
  int result = sd_bus_message_read_strv (reply, &triggers);

  for (char **name = triggers; name != NULL && *name != NULL; name++)
    if (g_str_has_suffix (*name, ".socket"))
      *(gboolean *) field = TRUE;
  return result;
}

static int
append_numbers (sd_bus_message *reply, GArray *array)
{
  const void *numbers = NULL;
  size_t size = 0;
  int result = sd_bus_message_read_array (reply, SD_BUS_TYPE_INT32, &numbers, &size);

  g_array_append_vals (array, numbers, size / sizeof (int));
  return result;
}

/* This property fills two fields, so it gets the whole of the settings. */
static int
read_success_status (sd_bus_message *reply, gpointer field)
{
  GwUnitSettings *settings = field;

  if (sd_bus_message_enter_container (reply, SD_BUS_TYPE_STRUCT, "aiai") < 0 ||
      append_numbers (reply, settings->success_statuses) < 0 ||
      append_numbers (reply, settings->success_signals) < 0)
    return -EBADMSG;
  return sd_bus_message_exit_container (reply);
}

static int
read_commands (sd_bus_message *reply, gpointer field)
{
  if (sd_bus_message_enter_container (reply, SD_BUS_TYPE_ARRAY, NULL) < 0)
    return -EBADMSG;

  while (sd_bus_message_enter_container (reply, SD_BUS_TYPE_STRUCT, "sasbttttuii") > 0)
    {
      g_auto (GStrv) words = NULL;
      const char *executable;

      if (sd_bus_message_read (reply, "s", &executable) < 0 ||
          sd_bus_message_read_strv (reply, &words) < 0 ||
          sd_bus_message_skip (reply, "bttttuii") < 0 || sd_bus_message_exit_container (reply) < 0)
        return -EBADMSG;
      if (words == NULL || words[0] == NULL)
        continue;

      g_free (words[0]);
      words[0] = g_strdup (executable);
      g_ptr_array_add (*(GPtrArray **) field, g_steal_pointer (&words));
    }
  return sd_bus_message_exit_container (reply);
}

typedef enum
{
  ON_UNIT,     /* the Unit interface; asked only of services */
  ON_SERVICE,  /* the Service interface */
  ON_BOTH,     /* the Service or the Scope interface */
  ONLY_IN_ALL, /* never asked for by name */
} Place;

typedef struct
{
  const char *name;
  Place place;
  Reader read;
  gsize offset;
} Property;

#define FIELD(name) G_STRUCT_OFFSET (GwUnitSettings, name)

static const Property properties[] = {
  { "TimeoutStopUSec", ON_BOTH, read_time_span, FIELD (stop_timeout) },
  { "KillMode", ON_BOTH, read_kill_mode, FIELD (kill_mode) },
  { "KillSignal", ON_BOTH, read_number, FIELD (kill_signal) },
  { "RestartKillSignal", ON_BOTH, read_number, FIELD (restart_kill_signal) },
  { "FinalKillSignal", ON_BOTH, read_number, FIELD (final_kill_signal) },
  { "SendSIGHUP", ON_BOTH, read_number, FIELD (send_sighup) },
  { "SendSIGKILL", ON_BOTH, read_number, FIELD (send_sigkill) },
  { "Type", ON_SERVICE, read_string, FIELD (type) },
  { "TimeoutStartUSec", ON_SERVICE, read_time_span, FIELD (start_timeout) },
  { "NotifyAccess", ON_SERVICE, read_notify_access, FIELD (notify_access) },
  { "MainPID", ON_SERVICE, read_number, FIELD (main_pid) },
  { "SuccessExitStatus", ON_SERVICE, read_success_status, 0 },
  { "WorkingDirectory", ON_SERVICE, read_directory, FIELD (working_directory) },
  { "TimeoutStopFailureMode", ON_SERVICE, read_string, FIELD (stop_failure_mode) },
  { "ExitType", ON_SERVICE, read_string, FIELD (exit_type) },
  { "RemainAfterExit", ON_SERVICE, read_number, FIELD (remain_after_exit) },
  { "PIDFile", ON_SERVICE, read_string, FIELD (pid_file) },
  { "StandardOutput", ON_SERVICE, read_string, FIELD (standard_output) },
  { "StandardError", ON_SERVICE, read_string, FIELD (standard_error) },
  { "SyslogIdentifier", ON_SERVICE, read_string, FIELD (syslog_identifier) },
  { "SyslogPriority", ON_SERVICE, read_number, FIELD (syslog_priority) },
  { "SyslogLevelPrefix", ON_SERVICE, read_number, FIELD (syslog_level_prefix) },
  { "Restart", ON_SERVICE, read_string, FIELD (restart) },
  { "RestartUSec", ON_SERVICE, read_time_span, FIELD (restart_delay) },
  { "StartLimitIntervalUSec", ON_UNIT, read_time_span, FIELD (start_limit_interval) },
  { "StartLimitBurst", ON_UNIT, read_number, FIELD (start_limit_burst) },
  { "TriggeredBy", ON_UNIT, read_has_socket, FIELD (has_socket_unit) },
  { "FileDescriptorStoreMax", ON_SERVICE, read_number, FIELD (store_max) },
  { "NFileDescriptorStore", ON_SERVICE, read_number, FIELD (store_count) },
  { "FileDescriptorStorePreserve", ON_SERVICE, read_preserve, FIELD (store_preserve) },
  { "ExecStart", ON_SERVICE, read_commands, FIELD (exec_start) },
  { "ExecReload", ON_SERVICE, read_commands, FIELD (exec_reload) },
  { "ExecStop", ON_SERVICE, read_commands, FIELD (exec_stop) },
  { "ExecStopPost", ONLY_IN_ALL, read_commands, FIELD (exec_stop_post) },
  { "FragmentPath", ONLY_IN_ALL, read_string, FIELD (unit_file) },
  { "DropInPaths", ONLY_IN_ALL, read_strings, FIELD (drop_ins) },
  { "DefaultDependencies", ONLY_IN_ALL, read_number, FIELD (default_dependencies) },
  { "NeedDaemonReload", ONLY_IN_ALL, read_number, FIELD (needs_daemon_reload) },
};

static gboolean
property_is_string (const Property *property)
{
  return property->read == read_string || property->read == read_directory;
}

GwUnitSettings *
gw_unit_settings_new (const char *name)
{
  GwUnitSettings *settings = g_atomic_rc_box_new (GwUnitSettings);

  *settings = (GwUnitSettings){
    .name = g_strdup (name),
    .is_service = g_str_has_suffix (name, ".service"),
    .stop_timeout = GW_UNIT_INFINITY,
    .kill_signal = SIGTERM,
    .restart_kill_signal = SIGTERM,
    .final_kill_signal = SIGKILL,
    .send_sigkill = TRUE,
    .default_dependencies = TRUE,
    .start_timeout = GW_UNIT_INFINITY,
    .success_statuses = g_array_new (FALSE, FALSE, sizeof (int)),
    .success_signals = g_array_new (FALSE, FALSE, sizeof (int)),
    .store_preserve = GW_PRESERVE_RESTART,
    .exec_start = g_ptr_array_new_with_free_func ((GDestroyNotify) g_strfreev),
    .exec_reload = g_ptr_array_new_with_free_func ((GDestroyNotify) g_strfreev),
    .exec_stop = g_ptr_array_new_with_free_func ((GDestroyNotify) g_strfreev),
    .exec_stop_post = g_ptr_array_new_with_free_func ((GDestroyNotify) g_strfreev),
    .drop_ins = g_new0 (char *, 1),
  };
  for (gsize i = 0; i < G_N_ELEMENTS (properties); i++)
    if (property_is_string (&properties[i]))
      G_STRUCT_MEMBER (char *, settings, properties[i].offset) = g_strdup ("");
  return settings;
}

GwUnitSettings *
gw_unit_settings_ref (GwUnitSettings *settings)
{
  return g_atomic_rc_box_acquire (settings);
}

static void
settings_clear (gpointer data)
{
  GwUnitSettings *settings = data;

  for (gsize i = 0; i < G_N_ELEMENTS (properties); i++)
    if (property_is_string (&properties[i]))
      g_free (G_STRUCT_MEMBER (char *, settings, properties[i].offset));
  g_free (settings->name);
  g_array_unref (settings->success_statuses);
  g_array_unref (settings->success_signals);
  g_ptr_array_unref (settings->exec_start);
  g_ptr_array_unref (settings->exec_reload);
  g_ptr_array_unref (settings->exec_stop);
  g_ptr_array_unref (settings->exec_stop_post);
  g_strfreev (settings->drop_ins);
}

void
gw_unit_settings_unref (GwUnitSettings *settings)
{
  g_atomic_rc_box_release_full (settings, settings_clear);
}

static int
read_variant (sd_bus_message *reply, Reader read, gpointer field)
{
  if (sd_bus_message_enter_container (reply, SD_BUS_TYPE_VARIANT, NULL) < 0 ||
      read (reply, field) < 0)
    return -EBADMSG;
  return sd_bus_message_exit_container (reply);
}

static int
read_named_value (sd_bus_message *reply, const char *name, GwUnitSettings *settings)
{
  for (gsize i = 0; i < G_N_ELEMENTS (properties); i++)
    if (g_str_equal (name, properties[i].name))
      return read_variant (reply, properties[i].read,
                           G_STRUCT_MEMBER_P (settings, properties[i].offset));
  return sd_bus_message_skip (reply, "v");
}

/* Reads the answer to GetAll into the settings. */
static int
read_all (sd_bus_message *reply, gpointer settings)
{
  const char *name;

  if (sd_bus_message_enter_container (reply, SD_BUS_TYPE_ARRAY, "{sv}") < 0)
    return -EBADMSG;

  while (sd_bus_message_enter_container (reply, SD_BUS_TYPE_DICT_ENTRY, "sv") > 0)
    if (sd_bus_message_read (reply, "s", &name) < 0 ||
        read_named_value (reply, name, settings) < 0 || sd_bus_message_exit_container (reply) < 0)
      return -EBADMSG;
  return sd_bus_message_exit_container (reply);
}

/* A call to the manager, and where its answer goes. */
typedef struct
{
  Reader read;
  gpointer field;
  sd_bus_slot *slot; /* (owned) (nullable): set while the answer is awaited */
  int result;        /* a negative errno if there is no usable answer */
} Question;

static int
question_on_answer (sd_bus_message *reply, void *data, sd_bus_error *unused)
{
  Question *question = data;

  if (sd_bus_message_is_method_error (reply, SD_BUS_ERROR_UNKNOWN_PROPERTY))
    question->result = -ENOPROTOOPT;
  else if (sd_bus_message_is_method_error (reply, SD_BUS_ERROR_NO_REPLY))
    question->result = -ECONNRESET;
  else if (sd_bus_message_is_method_error (reply, NULL))
    question->result = -sd_bus_message_get_errno (reply);
  else if (question->read == read_all)
    question->result = read_all (reply, question->field);
  else
    question->result = read_variant (reply, question->read, question->field);

  g_clear_pointer (&question->slot, sd_bus_slot_unref);
  return 1;
}

static void
question_send (
    Question *question, sd_bus *bus, const char *path, const char *interface, const char *property)
{
  question->result =
      sd_bus_call_method_async (bus, &question->slot, MANAGER_NAME, path, PROPERTIES_INTERFACE,
                                "Get", question_on_answer, question, "ss", interface, property);
}

/* Waits for the answer, and returns a negative errno if it is unusable or comes too late. */
static int
question_finish (Question *question, sd_bus *bus, gint64 deadline)
{
  int result = 0;

  while (question->slot != NULL && (result >= 0 || result == -EINTR))
    {
      GTimeSpan remaining = deadline - g_get_monotonic_time ();

      if (remaining <= 0)
        result = -ETIMEDOUT;
      else if ((result = sd_bus_process (bus, NULL)) == 0)
        result = sd_bus_wait (bus, remaining);
    }

  if (question->slot == NULL)
    return question->result;

  g_clear_pointer (&question->slot, sd_bus_slot_unref);
  return result;
}

static gboolean
check_answer (int result, GError **error)
{
  if (result < 0)
    g_set_error (error, G_IO_ERROR, g_io_error_from_errno (-result),
                 "Cannot ask the service manager: %s", g_strerror (-result));
  return result >= 0;
}

static gint64
deadline_after (GTimeSpan timeout)
{
  gint64 now = g_get_monotonic_time ();

  return now + MIN (timeout, G_MAXINT64 - now);
}

/* Returns NULL if the property is not to be asked of this unit by name. */
static const char *
interface_for (const Property *property, const GwUnitSettings *settings)
{
  if (!settings->is_service)
    return property->place == ON_BOTH ? MANAGER_NAME ".Scope" : NULL;
  if (property->place == ONLY_IN_ALL)
    return NULL;
  if (property->place == ON_UNIT)
    return MANAGER_NAME ".Unit";
  return MANAGER_NAME ".Service";
}

/* Each of these fills @settings from the unit at @path, and returns a negative errno if it cannot. */
typedef int (*Filler) (GwUnitSettings *settings, sd_bus *bus, const char *path, gint64 deadline);

/* Asks for @count properties, at most BATCH_SIZE, before it reads any answer. */
static int
fill_batch (GwUnitSettings *settings,
            const Property *batch,
            gsize count,
            sd_bus *bus,
            const char *path,
            gint64 deadline)
{
  Question questions[BATCH_SIZE] = {};
  int result = 0;

  for (gsize i = 0; i < count; i++)
    {
      const char *interface = interface_for (&batch[i], settings);

      questions[i].read = batch[i].read;
      questions[i].field = G_STRUCT_MEMBER_P (settings, batch[i].offset);
      if (interface != NULL)
        question_send (&questions[i], bus, path, interface, batch[i].name);
    }

  for (gsize i = 0; i < count; i++)
    {
      int answer = question_finish (&questions[i], bus, deadline);

      /* An older manager lacks some properties, and behaves as their defaults say. */
      if (result >= 0 && answer != -ENOPROTOOPT)
        result = answer;
    }
  return result;
}

static int
fill_by_name (GwUnitSettings *settings, sd_bus *bus, const char *path, gint64 deadline)
{
  int result = 0;

  for (gsize i = 0; i < G_N_ELEMENTS (properties) && result >= 0; i += BATCH_SIZE)
    result = fill_batch (settings, &properties[i], MIN (BATCH_SIZE, G_N_ELEMENTS (properties) - i),
                         bus, path, deadline);
  return result;
}

static int
fill_at_once (GwUnitSettings *settings, sd_bus *bus, const char *path, gint64 deadline)
{
  Question question = { read_all, settings };

  question.result =
      sd_bus_call_method_async (bus, &question.slot, MANAGER_NAME, path, PROPERTIES_INTERFACE,
                                "GetAll", question_on_answer, &question, "s", "");
  return question_finish (&question, bus, deadline);
}

static GwUnitSettings *
settings_ask (sd_bus *bus, const char *name, Filler fill, gint64 deadline, GError **error)
{
  g_autoptr (GwUnitSettings) settings = gw_unit_settings_new (name);
  g_autofree char *path = NULL;
  const char *description = NULL;

  if (!settings->is_service && !g_str_has_suffix (name, ".scope"))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                           "The unit is neither a service nor a scope");
      return NULL;
    }
  if (!check_answer (sd_bus_path_encode (UNIT_PATH_PREFIX, name, &path), error) ||
      !check_answer (fill (settings, bus, path, deadline), error))
    return NULL;

  sd_bus_get_description (bus, &description);
  settings->is_user = g_strcmp0 (description, "user") == 0;
  return g_steal_pointer (&settings);
}

/* Returns the settings of the service or scope @name. The manager reports default settings for a
 * unit that does not exist. */
GwUnitSettings *
gw_unit_settings_ask (sd_bus *bus, const char *name, GTimeSpan timeout, GError **error)
{
  return settings_ask (bus, name, fill_at_once, deadline_after (timeout), error);
}

typedef enum
{
  PEER_MANAGER,
  PEER_BUS_DAEMON,
} Peer;

static int
bus_open (sd_bus **out_bus, const char *address, Peer peer, const char *description)
{
  g_autoptr (sd_bus) bus = NULL;
  int result = sd_bus_new (&bus);

  if (result >= 0)
    result = sd_bus_set_address (bus, address);
  if (result >= 0)
    result = sd_bus_set_bus_client (bus, peer == PEER_BUS_DAEMON);
  if (result >= 0)
    result = sd_bus_set_description (bus, description);
  if (result >= 0)
    result = sd_bus_set_method_call_timeout (bus, G_MAXUINT64); /* we keep our own deadline */
  if (result >= 0)
    result = sd_bus_start (bus);
  if (result >= 0)
    *out_bus = g_steal_pointer (&bus);
  return result;
}

/* Connects to the manager of the user @owner, or to GW_SYSTEM_MANAGER, without blocking. */
sd_bus *
gw_unit_settings_connect (uid_t owner, GError **error)
{
  sd_bus *bus = NULL;
  int result;

  if (owner == GW_SYSTEM_MANAGER)
    {
      result = bus_open (&bus, "unix:path=/run/systemd/private", PEER_MANAGER, "system");
      if (result < 0)
        result =
            bus_open (&bus, "unix:path=/run/dbus/system_bus_socket", PEER_BUS_DAEMON, "system");
    }
  else
    {
      g_autofree char *address = g_strdup_printf ("unix:path=/run/user/%u/systemd/private", owner);

      result = bus_open (&bus, address, PEER_MANAGER, "user");
    }

  check_answer (result, error);
  return bus;
}

/* Returns the user whose manager's unit, user@UID.service, is a part of @path. */
static uid_t
find_manager_owner (const char *path)
{
  g_auto (GStrv) parts = g_strsplit (path, "/", -1);

  for (char **part = parts; *part != NULL; part++)
    if (g_str_has_prefix (*part, "user@"))
      {
        char *end;
        guint64 owner = g_ascii_strtoull (*part + strlen ("user@"), &end, 10);

        if (g_str_equal (end, ".service"))
          return owner;
      }
  return GW_SYSTEM_MANAGER;
}

/* Asks for one property, and waits for the answer. */
static gboolean
question_ask (Question *question,
              sd_bus *bus,
              const char *path,
              const char *interface,
              const char *property,
              gint64 deadline,
              GError **error)
{
  question_send (question, bus, path, interface, property);
  return check_answer (question_finish (question, bus, deadline), error);
}

/* Connects to the manager of @owner, and replaces @name with the unit in which it sees us. */
static sd_bus *
connect_and_ask_name (uid_t owner, char **name, gint64 deadline, GError **error)
{
  g_autoptr (sd_bus) bus = gw_unit_settings_connect (owner, error);
  Question question = { read_string, name };

  if (bus == NULL ||
      !question_ask (&question, bus, OWN_UNIT_PATH, MANAGER_NAME ".Unit", "Id", deadline, error))
    return NULL;
  return g_steal_pointer (&bus);
}

static sd_bus *
connect_to_own_manager (char **name, gint64 deadline, GError **error)
{
  g_autofree char *control_group = NULL;
  uid_t owner = GW_SYSTEM_MANAGER;

  if (g_file_get_contents ("/proc/self/cgroup", &control_group, NULL, NULL))
    owner = find_manager_owner (control_group);

  g_autoptr (sd_bus) bus = connect_and_ask_name (owner, name, deadline, error);

  if (bus == NULL || owner != GW_SYSTEM_MANAGER)
    return g_steal_pointer (&bus);

  /* A sandbox can hide the control group. The system's manager then names the user's manager. */
  owner = find_manager_owner (*name);
  if (owner != GW_SYSTEM_MANAGER)
    return connect_and_ask_name (owner, name, deadline, error);
  return g_steal_pointer (&bus);
}

/* Returns the settings of the unit that the calling process is in, whether or not it is the main
 * process. Blocks for at most @timeout. */
GwUnitSettings *
gw_unit_settings_ask_own (GTimeSpan timeout, GError **error)
{
  gint64 deadline = deadline_after (timeout);
  g_autofree char *name = NULL;
  g_autoptr (sd_bus) bus = connect_to_own_manager (&name, deadline, error);

  if (bus == NULL)
    return NULL;

  /* Under the unit's name, since for each question about "self" the manager would ask the
   * bus who we are. */
  return settings_ask (bus, name, fill_by_name, deadline, error);
}

/* Leaves the field NULL if the unit has no job. */
static int
read_job_path (sd_bus_message *reply, gpointer field)
{
  const char *path = NULL;
  guint32 id = 0;
  int result = sd_bus_message_read (reply, "(uo)", &id, &path);

  if (id != 0)
    *(char **) field = g_strdup (path);
  return result;
}

/* Returns the type of the job that the manager has for the calling process's unit, such as "stop"
 * or "restart", or "" if it has none. Blocks for at most @timeout. */
char *
gw_unit_settings_ask_own_job (GTimeSpan timeout, GError **error)
{
  gint64 deadline = deadline_after (timeout);
  g_autofree char *name = NULL;
  g_autofree char *path = NULL;
  g_autofree char *type = g_strdup ("");
  g_autoptr (sd_bus) bus = connect_to_own_manager (&name, deadline, error);
  Question job = { read_job_path, &path };
  Question job_type = { read_string, &type };

  if (bus == NULL ||
      !question_ask (&job, bus, OWN_UNIT_PATH, MANAGER_NAME ".Unit", "Job", deadline, error))
    return NULL;
  if (path != NULL &&
      !question_ask (&job_type, bus, path, MANAGER_NAME ".Job", "JobType", deadline, error))
    return NULL;
  return g_steal_pointer (&type);
}
