/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

GSource *gw_source_attach (GSource *source, GMainContext *context, GSourceFunc func, gpointer data);
void gw_source_clear (GSource **source);
void gw_source_wake (GSource *source);
GSource *gw_source_wake_in (GSource *source, guint msec);
