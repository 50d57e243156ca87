/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/views/page.h"

typedef enum
{
  GW_COLUMN_LEFT = 0,
  GW_COLUMN_RIGHT = 1,
  GW_COLUMN_NAME = 2, /* When cut short it keeps its end, where names tend to differ. */
  GW_COLUMN_WRAP = 4, /* For the last column, in ASCII: it goes on below after a comma. */
} GwColumnFlags;

typedef struct
{
  const char *title;
  GwColumnFlags flags;
  int least_width;     /* To which it shrinks when the page is too narrow; 0 for not at all. */
  int following_width; /* What it takes at least on a page that more rows will follow. */
  gboolean hidden;
} GwColumn;

typedef struct GwTable GwTable;

GwTable *gw_table_new (const GwColumn *columns, guint n_columns);
void gw_table_free (GwTable *self);
void gw_table_add (GwTable *self, const char *style, const char *text);
void gw_table_take (GwTable *self, const char *style, char *text);
void gw_table_print (GwTable *self, GwPage *page);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwTable, gw_table_free)
