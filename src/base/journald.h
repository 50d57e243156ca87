/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

#define GW_JOURNALD_SOCKET "/run/systemd/journal/socket"

void gw_journald_wait (int fd, gint64 deadline);
