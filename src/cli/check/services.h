/* SPDX-License-Identifier: MIT */

#pragma once

#include "manager/unit-settings.h"

typedef struct
{
  GwUnitSettings *settings; /* (owned) */
  gint64 edited_realtime;   /* when the newest of its files was written, or 0 */
  GPtrArray *findings;      /* (owned) (nullable): of GwFinding, once it has been checked */
  guint n_recent_stops;     /* how many stops the journal had to go by */
} GwService;

GPtrArray *gw_services_new (void);
gboolean gw_services_add_running (GPtrArray *services, sd_bus *bus, GError **error);
gboolean gw_services_add_named (GPtrArray *services, sd_bus *bus, const char *word, GError **error);
