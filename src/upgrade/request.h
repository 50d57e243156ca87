/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <signal.h>

/* It does nothing by default, so asking a process that cannot upgrade does it no harm. */
#define GW_REQUEST_SIGNAL SIGURG

int gw_request_listen (int token);
int gw_request_connect (int token);
pid_t gw_request_get_peer (int fd);
