/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

gboolean gw_store_put (const char *name, int fd);
void gw_store_remove (const char *name);
