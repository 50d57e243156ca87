/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

/* A child process and its descendants, which do not outlive this object or this process. */
typedef struct _GwProcessGroup GwProcessGroup;

GwProcessGroup *gw_process_group_new (int last_signal, GError **error);
void gw_process_group_free (GwProcessGroup *self);

GSubprocess *gw_process_group_spawn (GwProcessGroup *self,
                                     GSubprocessLauncher *launcher,
                                     const char *const *argv,
                                     GError **error);
gboolean gw_process_group_is_separate (const GwProcessGroup *self);
gboolean gw_process_group_is_empty (const GwProcessGroup *self);
void gw_process_group_signal (const GwProcessGroup *self, int signal_number);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwProcessGroup, gw_process_group_free)
