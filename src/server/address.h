/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

GSocketAddress *gw_address_parse (const char *text, GError **error);
char *gw_address_to_string (GSocketAddress *address);
guint16 gw_address_get_port (GSocketAddress *address);
const char *gw_address_get_path (GSocketAddress *address);
