/* SPDX-License-Identifier: MIT */

/* The output of `gracewell check`. Findings are printable text already, and so are units' names. */

#include "check/report.h"

#include "manager/unit-rules.h"

#include <json-glib/json-glib.h>
#include <string.h>

constexpr int WIDEST_PARAGRAPH = 100;
#define INDENT "    "

guint
gw_service_count_faults (const GwService *service)
{
  guint count = 0;

  for (guint i = 0; i < service->findings->len; i++)
    count += ((GwFinding *) service->findings->pdata[i])->is_fault;
  return count;
}

static const char *
finding_get_severity (const GwFinding *finding)
{
  return finding->is_fault ? "fault" : "suggestion";
}

static void
append_count (GString *text, guint count, const char *noun)
{
  g_string_append_printf (text, "%u %s%s", count, noun, count == 1 ? "" : "s");
}

static void
append_paragraph (GwPage *page, const char *paragraph)
{
  GString *text = page->text;
  g_auto (GStrv) words = g_strsplit (paragraph, " ", -1);
  gsize line_start = text->len;
  gsize width = page->width == G_MAXINT ? G_MAXSIZE : (gsize) MIN (page->width, WIDEST_PARAGRAPH);

  g_string_append_printf (text, INDENT "%s", words[0]);
  for (char **word = words + 1; *word != NULL; word++)
    if (text->len - line_start + strlen (*word) >= width)
      {
        line_start = text->len + 1;
        g_string_append_printf (text, "\n" INDENT "%s", *word);
      }
    else
      g_string_append_printf (text, " %s", *word);
  g_string_append_c (text, '\n');
}

static void
append_finding (GwPage *page, const GwFinding *finding)
{
  GString *text = page->text;

  g_string_append (text, "\n  ");
  gw_page_add (page, finding->is_fault ? GW_RED : GW_YELLOW, finding_get_severity (finding));
  g_string_append_printf (text, ": %s\n", finding->rule);
  append_paragraph (page, finding->problem);
  if (finding->drop_in == NULL)
    return;

  g_auto (GStrv) lines = g_strsplit (finding->drop_in, "\n", -1);

  g_string_append_c (text, '\n');
  for (char **line = lines; *line != NULL; line++)
    if (**line != '\0')
      g_string_append_printf (text, INDENT INDENT "%s\n", *line);
}

static void
append_heading (GString *text, const GwService *service)
{
  guint n_faults = gw_service_count_faults (service);
  guint n_suggestions = service->findings->len - n_faults;

  g_string_append_printf (text, "%s: ", service->settings->name);
  if (n_faults > 0)
    append_count (text, n_faults, "fault");
  if (n_faults > 0 && n_suggestions > 0)
    g_string_append (text, ", ");
  if (n_suggestions > 0)
    append_count (text, n_suggestions, "suggestion");
}

static void
append_in_full (GwPage *page, const GwService *service)
{
  GString *text = page->text;
  const GwUnitSettings *unit = service->settings;
  gboolean has_drop_in = FALSE;

  append_heading (text, service);
  g_string_append_c (text, '\n');
  for (guint i = 0; i < service->findings->len; i++)
    {
      const GwFinding *finding = service->findings->pdata[i];

      append_finding (page, finding);
      has_drop_in |= finding->drop_in != NULL;
    }

  if (has_drop_in)
    {
      g_autofree char *quoted = g_shell_quote (unit->name);
      const char *name = strchr (unit->name, '\\') != NULL ? quoted : unit->name;

      g_string_append_printf (text, "\n  To add these lines: systemctl %sedit %s\n",
                              unit->is_user ? "--user " : "", name);
    }
}

static void
append_all_clear (GString *text, const GwService *service)
{
  g_string_append_printf (text, "%s: nothing to change", service->settings->name);
  if (service->n_recent_stops == 0)
    g_string_append (text, ", but the journal has no stop to go by\n");
  else
    {
      g_string_append (text, ", going by its settings and ");
      append_count (text, service->n_recent_stops, "recent stop");
      g_string_append_c (text, '\n');
    }
}

void
gw_report_named (GwPage *page, GPtrArray *services)
{
  GString *text = page->text;

  for (guint i = 0; i < services->len; i++)
    {
      const GwService *service = services->pdata[i];

      if (service->findings->len == 0)
        {
          append_all_clear (text, service);
          continue;
        }

      append_in_full (page, service);
      if (i + 1 < services->len)
        g_string_append_c (text, '\n');
    }
}

static void
append_in_brief (GString *text, const GwService *service)
{
  const char *separator = " (";

  append_heading (text, service);
  for (guint i = 0; i < service->findings->len; i++, separator = ", ")
    g_string_append_printf (text, "%s%s", separator,
                            ((GwFinding *) service->findings->pdata[i])->rule);
  g_string_append (text, ")\n");
}

/* Gives a service with only suggestions one line, and one with nothing to change none. */
void
gw_report_overview (GwPage *page, GPtrArray *services)
{
  GString *text = page->text;
  guint n_faulty = 0, n_brief = 0;

  for (guint i = 0; i < services->len; i++)
    {
      const GwService *service = services->pdata[i];

      if (gw_service_count_faults (service) > 0)
        {
          append_in_full (page, service);
          g_string_append_c (text, '\n');
          n_faulty++;
        }
      else if (service->findings->len > 0)
        {
          append_in_brief (text, service);
          n_brief++;
        }
    }

  if (n_brief > 0)
    g_string_append (text, "Name a service to read its suggestions.\n\n");
  g_string_append (text, "Checked ");
  append_count (text, services->len, "running service");
  g_string_append_printf (text, ": %u with faults, %u with only suggestions.\n", n_faulty, n_brief);
}

static JsonObject *
finding_to_json (const GwFinding *finding)
{
  JsonObject *object = json_object_new ();

  json_object_set_string_member (object, "rule", finding->rule);
  json_object_set_string_member (object, "severity", finding_get_severity (finding));
  json_object_set_string_member (object, "problem", finding->problem);
  json_object_set_string_member (object, "drop_in", finding->drop_in);
  return object;
}

static JsonObject *
service_to_json (const GwService *service)
{
  JsonObject *object = json_object_new ();
  JsonArray *findings = json_array_new ();

  for (guint i = 0; i < service->findings->len; i++)
    json_array_add_object_element (findings, finding_to_json (service->findings->pdata[i]));

  json_object_set_string_member (object, "unit", service->settings->name);
  json_object_set_boolean_member (object, "user", service->settings->is_user);
  json_object_set_int_member (object, "recent_stops", service->n_recent_stops);
  json_object_set_int_member (object, "faults", gw_service_count_faults (service));
  json_object_set_array_member (object, "findings", findings);
  return object;
}

void
gw_report_json (GString *text, GPtrArray *services)
{
  for (guint i = 0; i < services->len; i++)
    {
      g_autoptr (JsonNode) node = json_node_new (JSON_NODE_OBJECT);

      json_node_take_object (node, service_to_json (services->pdata[i]));

      g_autofree char *line = json_to_string (node, FALSE);

      g_string_append_printf (text, "%s\n", line);
    }
}
