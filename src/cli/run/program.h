/* SPDX-License-Identifier: MIT */

/* The program, as one main process at a time. */

#pragma once

#include "run/context.h"

typedef struct _GwProgram GwProgram;

GwProgram *gw_program_new (const GwRunContext *run, GwExitFunc on_exit, gpointer data);
void gw_program_free (GwProgram *self);

gboolean gw_program_start (GwProgram *self, const char *notify_socket, GError **error);
gboolean gw_program_follow (GwProgram *self, GPid pid);
gboolean gw_program_follow_daemon (GwProgram *self, gboolean is_ready);
GPid gw_program_consult_pid_file (GwProgram *self);
void gw_program_set_ended (GwProgram *self, int wait_status);

void gw_program_signal (GwProgram *self, int signal_number);
void gw_program_signal_group (GwProgram *self, int signal_number);

GPid gw_program_get_pid (const GwProgram *self);
gboolean gw_program_has_ended (const GwProgram *self);
int gw_program_get_shell_status (const GwProgram *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwProgram, gw_program_free)
