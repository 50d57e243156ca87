/* SPDX-License-Identifier: MIT */

/* The service manager's descriptor store. Any thread may use it; nothing blocks. */

#pragma once

#include "manager/unit-settings.h"

typedef enum
{
  GW_ANSWER_PENDING,
  GW_ANSWER_NO,
  GW_ANSWER_YES,
} GwAnswer;

/* store.c */
void gw_store_put (const char *name, int fd);
void gw_store_remove (const char *name);
void gw_store_replace_queues (void);
void gw_store_ensure_queue (void);
GwAnswer gw_store_has_queue (const GwUnitSettings *settings);
int gw_store_take_queue (void);
guint gw_store_get_capacity (const GwUnitSettings *settings);

/* store-outlook.c */
typedef struct _GwStoreOutlook GwStoreOutlook;

/* How the process is going to exit, as far as Restart= tells the ways apart. */
typedef enum
{
  GW_EXIT_KIND_SUCCESS,
  GW_EXIT_KIND_FAILURE,
  GW_EXIT_KIND_TIMEOUT,
} GwExitKind;

GwStoreOutlook *
gw_store_outlook_ask (GwUnitSettings *settings, GwExitKind exit_kind, GwAnswer guess);
GwAnswer gw_store_outlook_get_answer (GwStoreOutlook *self);
void gw_store_outlook_unref (GwStoreOutlook *self);
