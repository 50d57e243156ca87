/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/query.h"

typedef enum
{
  GW_VIEW_LIST,
  GW_VIEW_DETAIL,
  GW_VIEW_SUMMARY,
  GW_VIEW_SHUTDOWN,
  GW_VIEW_PROMETHEUS,
} GwView;

typedef struct
{
  GwSource source;       /* It owns the files. */
  GwSelection selection; /* It owns the units and the invocation. */
  gboolean one_boot;
  sd_id128_t boot_id; /* Null to count from the first or last boot. */
  int boot_offset;

  GwView view;
  const char *view_option; /* The option that chose the view. */
  gboolean json;
  gboolean utc;
  gboolean reverse;
  gboolean follow;
  gboolean check;
  gboolean quiet;
} GwOptions;

gboolean gw_options_parse (GwOptions *self, int argc, char **argv, int *status);
void gw_options_clear (GwOptions *self);
gint64 gw_options_get_only_user (const GwOptions *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwOptions, gw_options_clear)
