/* SPDX-License-Identifier: MIT */

/* What /proc shows of a running service. A process that is gone, or that the caller may not look
 * at, has no children, handlers, libraries or sockets. */

#pragma once

#include <glib.h>
#include <sys/types.h>

gboolean gw_process_name_matters (const char *name);
char *gw_process_dup_program (pid_t pid);
char *gw_process_dup_child_name (pid_t pid);
gboolean gw_process_catches (pid_t pid, int signal_number);
gboolean gw_process_has_library (pid_t pid, const char *name);

GHashTable *gw_tcp_listeners_read (void);
gboolean gw_process_has_socket (pid_t pid, GHashTable *sockets);
