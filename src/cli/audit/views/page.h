/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/verdict.h"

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
  int width; /* G_MAXINT for a pipe or a file, where nothing is cut. */
  gboolean colour;
  gboolean unicode;
  gboolean utc;
  gboolean several_hosts; /* Whether runs need their host, or their user, to tell them apart. */
  gboolean several_users;
  gboolean following;  /* More rows will come, and should line up with these. */
  gboolean has_titles; /* Earlier rows have had the titles of the columns. */
} GwPage;

/* The time that a bar is drawn to. */
typedef struct
{
  gint64 from;
  gint64 to;
} GwScale;

void gw_page_init (GwPage *self);
void gw_page_clear (GwPage *self);
void gw_page_add (GwPage *self, const char *style, const char *text);
gboolean gw_page_print (GwPage *self, gboolean for_people);
char *gw_page_format_time (const GwPage *self, gint64 realtime, gboolean in_full);
char *gw_page_draw_bar (const GwPage *self, GwScale scale, gint64 from, gint64 to);

const char *gw_run_get_style (const GwRun *run);
const char *gw_verdict_get_style (GwVerdict verdict);
char *gw_format_span (gint64 usec);
char *gw_format_number (gint64 number);
char *gw_format_scale (GwScale scale);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwPage, gw_page_clear)
