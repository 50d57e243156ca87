/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

typedef void (*GwAcceptedFunc) (GSocket *socket, GObject *source_object, gpointer data);

void gw_gio_listeners_retire (GSocketListener *listener,
                              GSocket *placeholder,
                              GwAcceptedFunc func,
                              gpointer data);
