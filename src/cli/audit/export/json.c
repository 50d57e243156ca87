/* SPDX-License-Identifier: MIT */

/* Reads `journalctl -o json` and its kin: one object after another, laid out in any way.
 *
 * json-glib reads only whole documents, and builds a tree of each more slowly than jq does, while
 * the audit wants few fields of few entries. So this file only finds where each member of an object
 * begins and ends. A value that is wanted, and is more than a plain string, goes to json-glib. */

#include "audit/export/formats.h"

#include <json-glib/json-glib.h>
#include <string.h>

/* A field that an entry has twice is an array, and so is each of its values that is not text. */
constexpr int MAX_DEPTH = 2;
/* A tree is many times the size of its text, and the audit would show only the start of this. */
constexpr int MAX_DECODED = 64 * 1024;
/* journald's own limit is 1,024. */
constexpr int MAX_MEMBERS = 10000;

typedef struct
{
  const char *text;
  gsize length;
} Span;

typedef struct
{
  Span name;  /* Without its quotes. */
  Span value; /* As it is written. */
} Member;

/* The functions that move @next return FALSE if the text is wrong, or if it has reached @end. */
typedef struct
{
  const char *next;
  const char *end;
} Cursor;

static gboolean
cursor_skip_space (Cursor *self)
{
  while (self->next < self->end && g_ascii_isspace (*self->next))
    self->next++;
  return self->next < self->end;
}

static gboolean
cursor_skip_character (Cursor *self, char expected)
{
  if (!cursor_skip_space (self) || *self->next != expected)
    return FALSE;

  self->next++;
  return TRUE;
}

static gboolean
is_escaped (const char *character)
{
  gsize n_backslashes = 0;

  while (*(character - n_backslashes - 1) == '\\')
    n_backslashes++;
  return n_backslashes % 2 == 1;
}

/* Starts at the opening quote. */
static gboolean
cursor_skip_string (Cursor *self)
{
  const char *quote = self->next;

  do
    quote = memchr (quote + 1, '"', self->end - quote - 1);
  while (quote != NULL && is_escaped (quote));

  self->next = quote != NULL ? quote + 1 : self->end;
  return quote != NULL;
}

static gboolean
cursor_skip_value (Cursor *self, int depth)
{
  const char *start = self->next;

  if (*start == '"')
    return cursor_skip_string (self);
  if (*start != '[')
    {
      while (self->next < self->end && g_ascii_isalnum (*self->next))
        self->next++;
      return self->next > start;
    }
  if (depth == MAX_DEPTH)
    return FALSE;

  self->next++;
  if (cursor_skip_character (self, ']'))
    return TRUE;
  do
    if (!cursor_skip_space (self) || !cursor_skip_value (self, depth + 1))
      return FALSE;
  while (cursor_skip_character (self, ','));
  return cursor_skip_character (self, ']');
}

static gboolean
cursor_take_member (Cursor *self, Member *member)
{
  if (!cursor_skip_space (self) || *self->next != '"')
    return FALSE;

  member->name.text = self->next + 1;
  if (!cursor_skip_string (self))
    return FALSE;

  member->name.length = self->next - 1 - member->name.text;
  if (!cursor_skip_character (self, ':') || !cursor_skip_space (self))
    return FALSE;

  member->value.text = self->next;
  if (!cursor_skip_value (self, 0))
    return FALSE;

  member->value.length = self->next - member->value.text;
  return TRUE;
}

static gboolean
cursor_take_object (Cursor *self, GArray *members)
{
  Member member;

  g_array_set_size (members, 0);
  if (!cursor_skip_character (self, '{'))
    return FALSE;

  do
    {
      if (members->len == MAX_MEMBERS || !cursor_take_member (self, &member))
        return FALSE;
      g_array_append_val (members, member);
    }
  while (cursor_skip_character (self, ','));
  return cursor_skip_character (self, '}');
}

typedef struct
{
  GwInput *input;
  GwCollector *collector;
  JsonParser *parser;
  GArray *members; /* (element-type Member), of the entry that is being read */
} JsonEntryReader;

static void
reader_add_field (JsonEntryReader *self, const Span *name, const char *value, gsize length)
{
  gw_collector_add_field (self->collector, name->text, name->length, value, length);
}

static gboolean
node_is_byte (JsonNode *node)
{
  return JSON_NODE_HOLDS_VALUE (node) && json_node_get_value_type (node) == G_TYPE_INT64;
}

static void
reader_add_bytes (JsonEntryReader *self, const Span *name, JsonArray *array)
{
  char bytes[GW_COLLECTOR_MAX_VALUE];
  gsize length = 0;

  for (; length < MIN (json_array_get_length (array), sizeof bytes); length++)
    {
      JsonNode *element = json_array_get_element (array, length);

      if (!node_is_byte (element))
        break;
      bytes[length] = (char) json_node_get_int (element);
    }
  reader_add_field (self, name, bytes, length);
}

static void
reader_add_node (JsonEntryReader *self, const Span *name, JsonNode *node)
{
  if (!JSON_NODE_HOLDS_ARRAY (node))
    {
      const char *text = "";

      if (JSON_NODE_HOLDS_VALUE (node) && json_node_get_value_type (node) == G_TYPE_STRING)
        text = json_node_get_string (node);
      reader_add_field (self, name, text, strlen (text));
      return;
    }

  JsonArray *array = json_node_get_array (node);

  if (json_array_get_length (array) > 0 && node_is_byte (json_array_get_element (array, 0)))
    reader_add_bytes (self, name, array);
  else
    for (guint i = 0; i < json_array_get_length (array); i++)
      reader_add_node (self, name, json_array_get_element (array, i));
}

static gboolean
reader_add_member (JsonEntryReader *self, const Member *member, GError **error)
{
  static const char too_long[] = "[too long to show]";
  const Span *name = &member->name, *value = &member->value;

  if (*value->text == '"' && memchr (value->text, '\\', value->length) == NULL)
    reader_add_field (self, name, value->text + 1, value->length - 2);
  else if (g_ascii_isdigit (*value->text))
    reader_add_field (self, name, value->text, value->length);
  else if (!gw_collector_wants_field (self->collector, name->text, name->length))
    return TRUE;
  /* Without --all, journalctl writes null for a long value. */
  else if (value->length > MAX_DECODED || *value->text == 'n')
    reader_add_field (self, name, too_long, strlen (too_long));
  else if (json_parser_load_from_data (self->parser, value->text, (gssize) value->length, NULL) &&
           json_parser_get_root (self->parser) != NULL)
    reader_add_node (self, name, json_parser_get_root (self->parser));
  else
    return gw_input_refuse (error, "its field %.*s is not valid JSON", (int) name->length,
                            name->text);
  return TRUE;
}

static gboolean
reader_read_entry (JsonEntryReader *self, GError **error)
{
  GwInput *input = self->input;
  Cursor cursor = { input->next, input->end };

  while (!cursor_take_object (&cursor, self->members))
    {
      if (self->members->len == MAX_MEMBERS)
        return gw_input_refuse (error, "it is over the limit of %d fields", MAX_MEMBERS);
      if (cursor.next < cursor.end)
        return gw_input_refuse (error, "it is not JSON as journalctl writes it, at '%.*s'",
                                (int) MIN (cursor.end - cursor.next, 20), cursor.next);
      if (!gw_input_read_more (input, error))
        return gw_input_refuse_cut_off (error);
      cursor = (Cursor){ input->next, input->end };
    }

  for (guint i = 0; i < self->members->len; i++)
    if (!reader_add_member (self, &g_array_index (self->members, Member, i), error))
      return FALSE;

  input->next = cursor.next;
  return gw_collector_end_entry (self->collector, error);
}

/* Between entries come the marks of `-o json-seq`, `-o json-sse` and `jq --slurp`.
 * Returns FALSE at the end of the input. */
static gboolean
reader_skip_to_entry (JsonEntryReader *self, GError **error)
{
  static const char marks[] = " \t\r\n\x1e[],data:";
  GwInput *input = self->input;
  gboolean in_remark = FALSE;

  for (; input->next < input->end || gw_input_read_more (input, error); input->next++)
    if (in_remark || gw_export_begins_remark (*input->next))
      in_remark = *input->next != '\n';
    else if (*input->next == '\0' || strchr (marks, *input->next) == NULL)
      return TRUE;
  return FALSE;
}

void
gw_export_read_json (GwInput *input, GwCollector *collector, GError **error)
{
  g_autoptr (JsonParser) parser = json_parser_new ();
  g_autoptr (GArray) members = g_array_new (FALSE, FALSE, sizeof (Member));
  JsonEntryReader reader = { input, collector, parser, members };

  while (reader_skip_to_entry (&reader, error) && reader_read_entry (&reader, error))
    continue;
}
