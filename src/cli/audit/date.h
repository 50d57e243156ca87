/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

gboolean gw_date_parse (const char *text, GDateTime *now, gint64 *usec, GError **error);
