/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

typedef struct _GwDriver GwDriver;

GwDriver *gw_driver_new (GMainContext *context, GError **error);
void gw_driver_free (GwDriver *self);
int gw_driver_get_fd (GwDriver *self);
gboolean gw_driver_has_begun (GwDriver *self);
void gw_driver_dispatch (GwDriver *self);
void gw_driver_end (GwDriver *self);
gboolean gw_driver_has_ended (GwDriver *self);
