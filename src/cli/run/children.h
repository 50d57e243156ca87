/* SPDX-License-Identifier: MIT */

/* Starts, signals and awaits processes, by way of the warden. */

#pragma once

#include "run/launch.h"

/* What a shell adds to the number of the signal that a process died of. */
constexpr int GW_SIGNAL_STATUS = 128;

typedef struct _GwChildren GwChildren;
typedef void (*GwExitFunc) (GPid pid, int wait_status, gpointer data);
typedef void (*GwEmptyFunc) (gpointer data);

GwChildren *gw_children_new (gboolean shares_terminal, gboolean has_manager, GError **error);
void gw_children_free (GwChildren *self);

GPid gw_children_spawn (
    GwChildren *self, const GwLaunch *launch, GwExitFunc on_exit, gpointer data, GError **error);
gboolean gw_children_is_watched (const GwChildren *self, GPid pid);
gboolean gw_children_watch (GwChildren *self, GPid pid, GwExitFunc on_exit, gpointer data);
void gw_children_signal (GwChildren *self, GPid target, int signal_number);
gboolean
gw_children_take_group_signal (GwChildren *self, int signal_number, GPid sender, GTimeSpan timeout);

GPid gw_children_get_ancestor (const GwChildren *self);
GArray *gw_children_list (GwChildren *self);
GArray *gw_children_list_unattended (GwChildren *self);
void gw_children_set_empty_func (GwChildren *self, GwEmptyFunc on_empty, gpointer data);

gboolean gw_wait_status_follows_signal (int wait_status, int signal_number);
GError *gw_wait_status_to_error (int wait_status);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwChildren, gw_children_free)
