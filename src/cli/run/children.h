/* SPDX-License-Identifier: MIT */

#pragma once

#include "run/warden.h"

typedef struct _GwChildren GwChildren;
typedef void (*GwExitFunc) (int wait_status, gpointer data);

GwChildren *gw_children_new (const GwRunOptions *options, GError **error);
void gw_children_free (GwChildren *self);

GPid gw_children_spawn (GwChildren *self,
                        const GwCommand *command,
                        GwRole role,
                        const char *variables,
                        GwExitFunc on_exit,
                        gpointer data,
                        GError **error);
void gw_children_signal (GwChildren *self, GPid target, int signal_number);
void gw_children_sweep (GwChildren *self);

GError *gw_wait_status_to_error (int wait_status);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwChildren, gw_children_free)
