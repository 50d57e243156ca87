/* SPDX-License-Identifier: MIT */

#pragma once

#include "record.h"

typedef enum
{
  GW_VIEW_LIST,
  GW_VIEW_DETAIL,
  GW_VIEW_SUMMARY,
} GwView;

typedef struct
{
  /* Which journal. */
  const char *directory;
  GPtrArray *files; /* (owned) (element-type filename) Globs. */
  const char *namespace;

  /* Which runs. */
  GPtrArray *units; /* (owned) (element-type utf8) Globs; none for every service. */
  char *invocation; /* (owned) (nullable) A glob. */
  gboolean user;
  gint64 uid; /* With @user; GW_NONE for every user. */
  gboolean one_boot;
  sd_id128_t boot_id; /* Null to count from the first or last boot. */
  int boot_offset;
  gint64 since;
  gint64 until;
  gint64 count; /* Or GW_NONE. */
  gboolean only_stops;

  /* What to do with them. */
  GwView view;
  gboolean json;
  gboolean reverse;
  gboolean check;
  gboolean quiet;
} GwOptions;

static inline gboolean
gw_options_read_own_journal (const GwOptions *self)
{
  return self->directory == NULL && self->files->len == 0;
}

gboolean gw_options_parse (GwOptions *self, int argc, char **argv, int *status);
void gw_options_clear (GwOptions *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwOptions, gw_options_clear)
