/* SPDX-License-Identifier: MIT */

#pragma once

#include "run.h"

/* Styles, as the parameters of an SGR sequence. NULL is plain. */
#define GW_BOLD "1"
#define GW_DIM "2"
#define GW_RED "1;31"
#define GW_GREEN "32"
#define GW_YELLOW "33"

/* Text for people, and what the terminal can show. */
typedef struct
{
  GString *text;
  int width;
  gboolean colour;
  gboolean unicode;
  gboolean several_hosts; /* Whether runs need their host, or their user, to tell them apart. */
  gboolean several_users;
} GwPage;

typedef enum
{
  GW_COLUMN_LEFT = 0,
  GW_COLUMN_RIGHT = 1,
  GW_COLUMN_HIDDEN = 2,
  GW_COLUMN_NAME = 4, /* When cut short it keeps its end, where names tend to differ. */
  GW_COLUMN_WRAP = 8, /* For the last column, in ASCII: it goes on below after a comma. */
} GwColumnFlags;

typedef struct
{
  const char *title;
  GwColumnFlags flags;
  int least_width; /* To which it shrinks when the page is too narrow; 0 for not at all. */
} GwColumn;

typedef struct GwTable GwTable;

void gw_page_add (GwPage *self, const char *style, const char *text);
const char *gw_verdict_style (GwVerdict verdict);
char *gw_format_span (gint64 usec);
char *gw_format_number (gint64 number);
char *gw_format_time (gint64 realtime, gboolean in_full);

GwTable *gw_table_new (const GwColumn *columns, guint n_columns);
void gw_table_free (GwTable *self);
void gw_table_add (GwTable *self, const char *style, const char *text);
void gw_table_take (GwTable *self, const char *style, char *text);
void gw_table_print (GwTable *self, GwPage *page);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwTable, gw_table_free)
