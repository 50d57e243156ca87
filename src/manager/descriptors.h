/* SPDX-License-Identifier: MIT */

/* The descriptors that pass from one instance to the next. Any thread may use this. */

#pragma once

#include <glib.h>

/* The names of the library's own descriptors. docs/hand-over-format.md fixes them. */
#define GW_HANDOVER_NAME "gracewell-handover"
#define GW_LISTENER_PREFIX "gracewell-listener-"
#define GW_KEPT_PREFIX "gracewell-kept-"

typedef struct
{
  char *name; /* (owned) */
  int fd;
} GwDescriptor;

GPtrArray *gw_descriptors_list_for_successor (void);
GPtrArray *gw_descriptors_list_unclaimed (void);
guint gw_descriptors_count (const char *prefix);
guint gw_descriptors_count_wanted_in_store (void);
gboolean gw_descriptors_contain (const char *name);
int gw_descriptors_dup (const char *name);

void gw_descriptors_set_close_on_exec (void);
void gw_descriptors_add (const char *name, int fd);
char *gw_descriptors_claim (int fd);
void gw_descriptors_give_back (int fd);
void gw_descriptors_close (const char *name);
