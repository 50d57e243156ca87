/* SPDX-License-Identifier: MIT */

/* The JSON of docs/audit-scripts.md. Every key is always there, and null where the journal does not
 * say. */

#include "audit/runs/process-exit.h"
#include "audit/views/views.h"

#include <json-glib/json-glib.h>

const GwCount gw_hook_counts[] = {
  { "run", GW_FIELD_HOOKS_RUN },
  { "failed", GW_FIELD_HOOKS_FAILED },
  { "timed_out", GW_FIELD_HOOKS_TIMED_OUT },
  { "skipped", GW_FIELD_HOOKS_SKIPPED },
  { "unrecorded", GW_FIELD_HOOKS_UNRECORDED },
  { NULL },
};

const GwCount gw_connection_counts[] = {
  { "drained", GW_FIELD_DRAINED },
  { "handed_over", GW_FIELD_HANDED_OVER },
  { "closed", GW_FIELD_CLOSED },
  { "cut", GW_FIELD_CUT },
  { NULL },
};

static void
set_text (JsonObject *object, const char *key, const char *text)
{
  if (text != NULL)
    json_object_set_string_member (object, key, text);
  else
    json_object_set_null_member (object, key);
}

static void
set_number (JsonObject *object, const char *key, gint64 number)
{
  if (number != GW_NONE)
    json_object_set_int_member (object, key, number);
  else
    json_object_set_null_member (object, key);
}

/* Takes @object. */
static void
print_line (GString *text, JsonObject *object)
{
  g_autoptr (JsonNode) node = json_node_new (JSON_NODE_OBJECT);

  json_node_take_object (node, object);

  g_autofree char *line = json_to_string (node, FALSE);

  g_string_append (text, line);
  g_string_append_c (text, '\n');
}

static JsonObject *
describe_counts (const GwRecord *exit, const GwCount *counts)
{
  if (exit == NULL)
    return NULL;

  JsonObject *object = json_object_new ();

  for (; counts->key != NULL; counts++)
    set_number (object, counts->key, MAX (gw_record_number (exit, counts->field), 0));
  return object;
}

static JsonObject *
describe_sender (const GwRecord *cause)
{
  if (gw_record_text (cause, GW_FIELD_SENDER_PID) == NULL)
    return NULL;

  JsonObject *object = json_object_new ();

  set_number (object, "pid", gw_record_number (cause, GW_FIELD_SENDER_PID));
  set_number (object, "uid", gw_record_number (cause, GW_FIELD_SENDER_UID));
  set_text (object, "command", gw_record_text (cause, GW_FIELD_SENDER_COMM));
  return object;
}

static JsonArray *
describe_hooks (const GwRun *run)
{
  JsonArray *array = json_array_sized_new (run->hooks->len);

  for (guint i = 0; i < run->hooks->len; i++)
    {
      const GwHook *hook = &g_array_index (run->hooks, GwHook, i);
      JsonObject *object = json_object_new ();

      set_text (object, "name", hook->name);
      set_text (object, "stage", gw_record_text (hook->record, GW_FIELD_STAGE));
      set_text (object, "outcome", hook->outcome);
      set_number (object, "began_usec", run->last->realtime - (run->last->usec - hook->began));
      set_number (object, "duration_usec", hook->duration);
      json_object_set_boolean_member (object, "optional",
                                      gw_record_is (hook->record, GW_FIELD_OPTIONAL, "1"));
      set_text (object, "error", gw_record_text (hook->record, GW_FIELD_ERROR));
      json_array_add_object_element (array, object);
    }
  return array;
}

static JsonArray *
describe_processes (GArray *processes)
{
  JsonArray *array = json_array_sized_new (processes->len);

  for (guint i = 0; i < processes->len; i++)
    {
      JsonObject *object = json_object_new ();

      set_number (object, "pid", g_array_index (processes, GwProcess, i).pid);
      set_text (object, "command", g_array_index (processes, GwProcess, i).name);
      json_array_add_object_element (array, object);
    }
  return array;
}

static JsonArray *
describe_failed_reloads (const GwRun *run)
{
  JsonArray *array = json_array_sized_new (run->failed_reloads->len);

  for (guint i = 0; i < run->failed_reloads->len; i++)
    {
      const GwFailedReload *failure = &g_array_index (run->failed_reloads, GwFailedReload, i);
      JsonObject *object = json_object_new ();

      set_text (object, "kind", failure->kind);
      set_number (object, "ended_usec", failure->record->realtime);
      set_text (object, "error", failure->error);
      json_array_add_object_element (array, object);
    }
  return array;
}

static JsonArray *
describe_warnings (const GwRun *run)
{
  JsonArray *array = json_array_sized_new (run->warnings->len);

  for (guint i = 0; i < run->warnings->len; i++)
    {
      JsonObject *object = json_object_new ();

      set_text (object, "rule", gw_record_text (run->warnings->pdata[i], GW_FIELD_RULE));
      set_text (object, "message", gw_record_text (run->warnings->pdata[i], GW_FIELD_MESSAGE));
      json_array_add_object_element (array, object);
    }
  return array;
}

static gint64
run_find_exit_status (const GwRun *run)
{
  const GwRecord *process_exit = run->manager.process_exit;

  if (!gw_record_is (process_exit, GW_FIELD_COMMAND, "ExecStart"))
    return gw_record_number (run->exit, GW_FIELD_STATUS);
  if (gw_record_is (process_exit, GW_FIELD_EXIT_CODE, "exited"))
    return gw_record_number (process_exit, GW_FIELD_EXIT_STATUS);
  return GW_NONE;
}

static void
set_moment (JsonObject *object, const char *key, const GwRecord *record)
{
  set_number (object, key, record != NULL ? record->realtime : GW_NONE);
}

/* What a run and a step of a shutdown have alike. */
static void
set_manager_evidence (JsonObject *object, const GwRun *run)
{
  set_text (object, "limit", gw_run_get_limit (run));
  json_object_set_array_member (object, "killed", describe_processes (run->killed));
  json_object_set_array_member (object, "left", describe_processes (run->left));
}

void
gw_view_run_json (GString *text, const GwRun *run)
{
  JsonObject *object = json_object_new ();
  g_autofree char *process = gw_process_exit_describe (run->manager.process_exit);

  set_text (object, "unit", run->key.unit);
  set_text (object, "invocation", SD_ID128_TO_STRING (run->key.invocation));
  set_text (object, "verdict", gw_verdict_names[run->verdict]);
  set_text (object, "trigger", run->trigger);
  set_text (object, "reason", run->reason);
  set_number (object, "stop_usec", run->stop_usec);
  set_text (object, "culprit", run->culprit);
  set_text (object, "host", run->host);
  set_text (object, "machine_id", SD_ID128_TO_STRING (run->key.machine));
  set_text (object, "boot_id", SD_ID128_TO_STRING (run->key.boot));
  set_number (object, "uid", run->key.owner);
  set_moment (object, "started_usec", run->first);
  set_moment (object, "ended_usec", run->end);
  set_text (object, "detail", gw_record_text (run->cause, GW_FIELD_DETAIL));
  set_text (object, "signal", gw_record_text (run->cause, GW_FIELD_SIGNAL));
  json_object_set_object_member (object, "sender", describe_sender (run->cause));
  set_text (object, "error", gw_run_get_error (run));
  set_number (object, "exit_status", run_find_exit_status (run));
  set_text (object, "result", gw_run_get_result (run));
  set_text (object, "failed_process", process);
  set_number (object, "suppressed", run->suppressed);
  json_object_set_object_member (object, "connections",
                                 describe_counts (run->exit, gw_connection_counts));
  json_object_set_object_member (object, "hook_counts",
                                 describe_counts (run->exit, gw_hook_counts));
  json_object_set_array_member (object, "hooks", describe_hooks (run));
  set_manager_evidence (object, run);
  json_object_set_boolean_member (object, "start_refused", run->manager.start_refused != NULL);
  set_number (object, "stopping_usec", run->stopping_usec);
  set_number (object, "pid", run->pid);
  set_number (object, "predecessor_pid", run->predecessor_pid);
  json_object_set_array_member (object, "failed_reloads", describe_failed_reloads (run));
  json_object_set_array_member (object, "warnings", describe_warnings (run));
  set_text (object, "refusal", gw_run_get_refusal (run));
  print_line (text, object);
}

static void
set_spread (JsonObject *object, const GwSpread *spread)
{
  set_number (object, "median_usec", spread->median);
  set_number (object, "p95_usec", spread->p95);
  set_number (object, "longest_usec", spread->longest);
}

void
gw_view_summary_json (GString *text, const GwSummary *summary)
{
  JsonObject *object = json_object_new ();
  JsonObject *verdicts = json_object_new ();
  JsonArray *hooks = json_array_new ();

  for (GwVerdict verdict = 0; verdict < GW_N_VERDICTS; verdict++)
    set_number (verdicts, gw_verdict_names[verdict], summary->verdicts[verdict]);
  for (guint i = 0; i < summary->hooks->len; i++)
    {
      const GwHookSummary *hook = summary->hooks->pdata[i];
      JsonObject *item = json_object_new ();

      set_text (item, "name", hook->name);
      set_number (item, "stops", hook->times->len);
      set_spread (item, &hook->spread);
      json_array_add_object_element (hooks, item);
    }

  set_text (object, "unit", summary->unit);
  set_number (object, "uid", summary->owner);
  set_number (object, "runs", summary->runs);
  json_object_set_object_member (object, "verdicts", verdicts);
  set_spread (object, &summary->spread);
  set_number (object, "earlier_median_usec", summary->earlier_median);
  set_number (object, "later_median_usec", summary->later_median);
  json_object_set_array_member (object, "hooks", hooks);
  print_line (text, object);
}

static JsonArray *
describe_steps (const GwShutdown *shutdown, GPtrArray *steps)
{
  JsonArray *array = json_array_sized_new (steps->len);

  for (guint i = 0; i < steps->len; i++)
    {
      const GwStep *step = steps->pdata[i];
      JsonObject *object = json_object_new ();

      set_text (object, "unit", step->run->key.unit);
      set_number (object, "uid", step->run->key.owner);
      set_text (object, "invocation", SD_ID128_TO_STRING (step->run->key.invocation));
      set_text (object, "job", step->is_start ? "start" : "stop");
      set_number (object, "began_usec", gw_shutdown_to_realtime (shutdown, step->began));
      set_number (object, "duration_usec", step->ended - step->began);
      json_object_set_boolean_member (object, "finished", step->finished);
      json_object_set_boolean_member (object, "waited_for", step->waited_for);
      set_text (object, "verdict", gw_step_get_verdict_name (step));
      set_text (object, "culprit", step->run->culprit);
      set_manager_evidence (object, step->run);
      json_array_add_object_element (array, object);
    }
  return array;
}

void
gw_view_shutdown_json (GString *text, const GwShutdown *shutdown)
{
  JsonObject *object = json_object_new ();

  set_text (object, "goal", shutdown->goal);
  set_text (object, "host", gw_record_text (shutdown->notice, GW_FIELD_HOSTNAME));
  set_text (object, "machine_id", SD_ID128_TO_STRING (shutdown->boot->machine));
  set_text (object, "boot_id", SD_ID128_TO_STRING (shutdown->boot->id));
  set_number (object, "began_usec", gw_shutdown_to_realtime (shutdown, shutdown->began));
  set_number (object, "duration_usec", shutdown->ended - shutdown->began);
  json_object_set_boolean_member (object, "complete", shutdown->complete);
  set_number (object, "downtime_usec", gw_shutdown_get_downtime (shutdown));
  json_object_set_array_member (object, "chain", describe_steps (shutdown, shutdown->chain));
  json_object_set_array_member (object, "steps", describe_steps (shutdown, shutdown->steps));
  print_line (text, object);
}
