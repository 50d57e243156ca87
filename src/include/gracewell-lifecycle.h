/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-hook.h"

G_BEGIN_DECLS

#define GRACEWELL_TYPE_LIFECYCLE (gracewell_lifecycle_get_type ())

GRACEWELL_API
G_DECLARE_FINAL_TYPE (GracewellLifecycle, gracewell_lifecycle, GRACEWELL, LIFECYCLE, GObject)

GRACEWELL_API GracewellLifecycle *gracewell_lifecycle_new (void);
GRACEWELL_API GracewellLifecycle *gracewell_lifecycle_new_embedded (void);

/* Running */
GRACEWELL_API int gracewell_lifecycle_run (GracewellLifecycle *self);
GRACEWELL_API void gracewell_lifecycle_start (GracewellLifecycle *self);
GRACEWELL_API void gracewell_lifecycle_dismiss (GracewellLifecycle *self);
GRACEWELL_API void gracewell_lifecycle_reload (GracewellLifecycle *self);

/* Upgrades */
GRACEWELL_API void gracewell_lifecycle_enable_upgrades (GracewellLifecycle *self);
GRACEWELL_API void gracewell_lifecycle_upgrade (GracewellLifecycle *self);
GRACEWELL_API gboolean gracewell_lifecycle_has_predecessor (GracewellLifecycle *self);
GRACEWELL_API gboolean gracewell_lifecycle_has_successor (GracewellLifecycle *self);

/* Hooks and holds */
GRACEWELL_API gboolean gracewell_lifecycle_add_hook (GracewellLifecycle *self,
                                                     GracewellHook *hook,
                                                     GError **error);
GRACEWELL_API gboolean gracewell_lifecycle_remove_hook (GracewellLifecycle *self,
                                                        GracewellHook *hook);
GRACEWELL_API GracewellHook *gracewell_lifecycle_on (GracewellLifecycle *self,
                                                     GracewellStage stage,
                                                     const char *name,
                                                     GracewellHookFunc func,
                                                     gpointer user_data,
                                                     GDestroyNotify destroy);
GRACEWELL_API GracewellHook *gracewell_lifecycle_on_stop (GracewellLifecycle *self,
                                                          const char *name,
                                                          GracewellHookFunc func,
                                                          gpointer user_data,
                                                          GDestroyNotify destroy);
GRACEWELL_API GracewellWork *
gracewell_lifecycle_hold (GracewellLifecycle *self, const char *name, GError **error);
GRACEWELL_API void gracewell_lifecycle_inhibit_idle (GracewellLifecycle *self);
GRACEWELL_API void gracewell_lifecycle_uninhibit_idle (GracewellLifecycle *self);

/* Asking for the stop */
GRACEWELL_API void gracewell_lifecycle_stop (GracewellLifecycle *self, const char *detail);
GRACEWELL_API void gracewell_lifecycle_stop_with_sender (GracewellLifecycle *self,
                                                         const char *detail,
                                                         int pid,
                                                         gint64 uid);
GRACEWELL_API void gracewell_lifecycle_fail (GracewellLifecycle *self, const GError *error);
GRACEWELL_API void gracewell_lifecycle_watch_cancellable (GracewellLifecycle *self,
                                                          GCancellable *cancellable,
                                                          const char *detail);

/* Settings and reports */
GRACEWELL_API void gracewell_lifecycle_set_timeout (GracewellLifecycle *self,
                                                    GracewellTimeout which,
                                                    GTimeSpan timeout);
GRACEWELL_API gboolean gracewell_lifecycle_set_signal (GracewellLifecycle *self,
                                                       int signal_number,
                                                       GracewellSignalAction action,
                                                       GError **error);
GRACEWELL_API void gracewell_lifecycle_set_status (GracewellLifecycle *self, const char *text);
GRACEWELL_API void gracewell_lifecycle_set_exit_status (GracewellLifecycle *self, int exit_status);
GRACEWELL_API void gracewell_lifecycle_set_exit_signal (GracewellLifecycle *self,
                                                        int signal_number);
GRACEWELL_API void
gracewell_lifecycle_count_connections (GracewellLifecycle *self, GracewellFate fate, guint count);

/* State */
GRACEWELL_API GracewellPhase gracewell_lifecycle_get_phase (GracewellLifecycle *self);
GRACEWELL_API gboolean gracewell_lifecycle_get_embedded (GracewellLifecycle *self);
GRACEWELL_API GMainContext *gracewell_lifecycle_get_context (GracewellLifecycle *self);
GRACEWELL_API GTimeSpan gracewell_lifecycle_get_timeout (GracewellLifecycle *self,
                                                         GracewellTimeout which);
GRACEWELL_API GCancellable *gracewell_lifecycle_get_cancellable (GracewellLifecycle *self,
                                                                 GracewellPhase phase);
GRACEWELL_API int gracewell_lifecycle_get_exit_status (GracewellLifecycle *self);
GRACEWELL_API const GracewellCause *gracewell_lifecycle_get_cause (GracewellLifecycle *self);
GRACEWELL_API GPtrArray *gracewell_lifecycle_list_errors (GracewellLifecycle *self);

G_END_DECLS
