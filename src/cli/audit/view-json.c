/* SPDX-License-Identifier: MIT */

/* The JSON of docs/audit.md. Every key is always there, and null where the journal does not say. */

#include "views.h"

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
  JsonObject *object = exit != NULL ? json_object_new () : NULL;

  for (; object != NULL && counts->key != NULL; counts++)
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

static gint64
find_exit_status (const GwRun *run)
{
  if (gw_record_is (run->process_exit, GW_FIELD_COMMAND, "ExecStart"))
    return gw_record_is (run->process_exit, GW_FIELD_EXIT_CODE, "exited")
               ? gw_record_number (run->process_exit, GW_FIELD_EXIT_STATUS)
               : GW_NONE;
  return gw_record_number (run->exit, GW_FIELD_STATUS);
}

void
gw_view_run_json (GString *text, const GwRun *run)
{
  JsonObject *object = json_object_new ();
  g_autofree char *process = gw_run_describe_process_exit (run);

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
  set_number (object, "started_usec", run->first != NULL ? run->first->realtime : GW_NONE);
  set_number (object, "ended_usec", run->end != NULL ? run->end->realtime : GW_NONE);
  set_text (object, "detail", gw_record_text (run->cause, GW_FIELD_DETAIL));
  set_text (object, "signal", gw_record_text (run->cause, GW_FIELD_SIGNAL));
  json_object_set_object_member (object, "sender", describe_sender (run->cause));
  set_text (object, "error", gw_record_text (run->exit, GW_FIELD_ERROR));
  set_number (object, "exit_status", find_exit_status (run));
  set_text (object, "result", gw_run_result (run));
  set_text (object, "failed_process", process);
  set_number (object, "suppressed", run->suppressed);
  json_object_set_object_member (object, "connections",
                                 describe_counts (run->exit, gw_connection_counts));
  json_object_set_object_member (object, "hook_counts",
                                 describe_counts (run->exit, gw_hook_counts));
  json_object_set_array_member (object, "hooks", describe_hooks (run));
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
