/* SPDX-License-Identifier: MIT */

/* Lays cells out in columns that fit the page. */

#include "audit/views/table.h"

#include <string.h>

constexpr int GAP = 2;

typedef struct
{
  char *text; /* (owned) */
  const char *style;
  int width;
} Cell;

struct GwTable
{
  GwColumn *columns;
  int *widths;
  guint n_columns;
  GArray *cells; /* (element-type Cell), row by row */
};

static int
character_width (const char *text)
{
  if ((guchar) *text < 0x80)
    return 1;

  gunichar character = g_utf8_get_char (text);

  return g_unichar_iszerowidth (character) ? 0 : 1 + g_unichar_iswide (character);
}

static void
cell_clear (gpointer cell)
{
  g_free (((Cell *) cell)->text);
}

GwTable *
gw_table_new (const GwColumn *columns, guint n_columns)
{
  GwTable *self = g_new (GwTable, 1);

  *self = (GwTable){ g_memdup2 (columns, n_columns * sizeof *columns), g_new0 (int, n_columns),
                     n_columns, g_array_new (FALSE, FALSE, sizeof (Cell)) };
  g_array_set_clear_func (self->cells, cell_clear);
  for (guint i = 0; i < n_columns; i++)
    gw_table_add (self, GW_BOLD, columns[i].title);
  return self;
}

void
gw_table_free (GwTable *self)
{
  g_array_unref (self->cells);
  g_free (self->widths);
  g_free (self->columns);
  g_free (self);
}

/* Fills the next cell, hidden or not. NULL shows as a dash. */
void
gw_table_take (GwTable *self, const char *style, char *text)
{
  int *widest = &self->widths[self->cells->len % self->n_columns];
  Cell cell = { text, style };

  if (text == NULL)
    cell = (Cell){ g_strdup ("-"), GW_DIM };
  for (const char *next = cell.text; *next != '\0'; next = g_utf8_next_char (next))
    cell.width += character_width (next);
  *widest = MAX (*widest, cell.width);
  g_array_append_val (self->cells, cell);
}

void
gw_table_add (GwTable *self, const char *style, const char *text)
{
  gw_table_take (self, style, g_strdup (text));
}

static int
table_sum_widths (const GwTable *self)
{
  int total = -GAP;

  for (guint i = 0; i < self->n_columns; i++)
    if (!self->columns[i].hidden)
      total += self->widths[i] + GAP;
  return total;
}

/* ".service" says nothing, so it is the first thing to go. */
static void
table_drop_suffixes (GwTable *self, guint column)
{
  self->widths[column] = 0;
  for (guint i = column; i < self->cells->len; i += self->n_columns)
    {
      Cell *cell = &g_array_index (self->cells, Cell, i);

      if (g_str_has_suffix (cell->text, ".service"))
        {
          cell->width -= strlen (".service");
          *strrchr (cell->text, '.') = '\0';
        }
      self->widths[column] = MAX (self->widths[column], cell->width);
    }
}

/* Takes one character from whichever column has the most to spare, if any has. */
static gboolean
table_narrow (GwTable *self)
{
  int *widest = NULL;
  int most = 0;

  for (guint i = 0; i < self->n_columns; i++)
    {
      int spare = self->widths[i] - self->columns[i].least_width;

      if (spare > most && self->columns[i].least_width > 0 && !self->columns[i].hidden)
        {
          widest = &self->widths[i];
          most = spare;
        }
    }
  if (widest != NULL)
    --*widest;
  return widest != NULL;
}

static void
table_fit (GwTable *self, const GwPage *page)
{
  int room = page->width;

  for (guint i = 0; i < self->n_columns; i++)
    if ((self->columns[i].flags & GW_COLUMN_NAME) && table_sum_widths (self) > room)
      table_drop_suffixes (self, i);
  for (guint i = 0; page->following && i < self->n_columns; i++)
    self->widths[i] = MAX (self->widths[i], self->columns[i].following_width);
  while (table_sum_widths (self) > room && table_narrow (self))
    continue;
}

static void
cell_shorten (Cell *cell, int width, gboolean keep_end, const char *ellipsis)
{
  g_autofree char *text = cell->text;
  const char *head = text;
  const char *tail = text + strlen (text);
  int used = g_utf8_strlen (ellipsis, -1);

  while (keep_end && used < width / 2)
    used += character_width (tail = g_utf8_prev_char (tail));
  for (; used + character_width (head) <= width; head = g_utf8_next_char (head))
    used += character_width (head);

  cell->text = g_strdup_printf ("%.*s%s%s", (int) (head - text), text, ellipsis, tail);
  cell->width = used;
}

static void
cell_wrap (Cell *cell, int width, int indent)
{
  g_autofree char *text = cell->text;
  g_auto (GStrv) parts = g_strsplit (text, ", ", 0);
  GString *lines = g_string_new (parts[0]);
  int used = lines->len;

  for (char **part = parts + 1; *part != NULL; part++)
    {
      gboolean fits = used + (int) strlen (*part) + 3 <= width;

      if (fits)
        g_string_append_printf (lines, ", %s", *part);
      else
        g_string_append_printf (lines, ",\n%*s%s", indent, "", *part);
      used = (fits ? used + 2 : 0) + strlen (*part);
    }
  cell->text = g_string_free (lines, FALSE);
  cell->width = width;
}

static void
table_print_row (GwTable *self, Cell *cells, GwPage *page)
{
  int pending = 0, indent = 0;

  for (guint i = 0; i < self->n_columns; i++)
    {
      GwColumnFlags flags = self->columns[i].flags;
      Cell *cell = &cells[i];

      if (self->columns[i].hidden)
        continue;
      if (cell->width > self->widths[i] && (flags & GW_COLUMN_WRAP))
        cell_wrap (cell, self->widths[i], indent);
      if (cell->width > self->widths[i])
        cell_shorten (cell, self->widths[i], flags & GW_COLUMN_NAME, page->unicode ? "…" : "..");

      int padding = self->widths[i] - cell->width;

      if (flags & GW_COLUMN_RIGHT)
        {
          pending += padding;
          padding = 0;
        }
      for (; pending > 0 && *cell->text != '\0'; pending--)
        g_string_append_c (page->text, ' ');
      gw_page_add (page, cell->style, cell->text);
      pending += GAP + padding;
      indent += self->widths[i] + GAP;
    }
  g_string_append_c (page->text, '\n');
}

void
gw_table_print (GwTable *self, GwPage *page)
{
  table_fit (self, page);
  for (guint i = page->has_titles ? self->n_columns : 0; i < self->cells->len; i += self->n_columns)
    table_print_row (self, &g_array_index (self->cells, Cell, i), page);
  page->has_titles = page->following;
}
