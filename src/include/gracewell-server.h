/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

#define GRACEWELL_TYPE_SERVER (gracewell_server_get_type ())

GRACEWELL_API
G_DECLARE_FINAL_TYPE (GracewellServer, gracewell_server, GRACEWELL, SERVER, GObject)

GRACEWELL_API GracewellServer *gracewell_server_new (GracewellLifecycle *lifecycle,
                                                     const char *name);
GRACEWELL_API GracewellServer *gracewell_lifecycle_add_socket_service (GracewellLifecycle *self,
                                                                       GSocketService *service);
GRACEWELL_API GracewellLifecycle *gracewell_server_get_lifecycle (GracewellServer *self);

/* Listeners */
GRACEWELL_API GSocket *gracewell_server_listen (GracewellServer *self,
                                                const char *name,
                                                const char *address,
                                                GError **error);
GRACEWELL_API GSocket *gracewell_server_listen_datagram (GracewellServer *self,
                                                         const char *name,
                                                         const char *address,
                                                         GError **error);
GRACEWELL_API gboolean gracewell_server_add_listener (GracewellServer *self,
                                                      GSocket *listener,
                                                      GError **error);
GRACEWELL_API void gracewell_server_remove_listener (GracewellServer *self, GSocket *listener);
GRACEWELL_API void gracewell_server_accept_early (GracewellServer *self);

/* Connections */
GRACEWELL_API void gracewell_server_track (GracewellServer *self, GSocket *socket);
GRACEWELL_API void gracewell_server_park (GracewellServer *self, GSocket *socket, GBytes *state);
GRACEWELL_API void gracewell_server_pin (GracewellServer *self, GSocket *socket);
GRACEWELL_API void gracewell_server_close (GracewellServer *self, GSocket *socket);
GRACEWELL_API GBytes *gracewell_server_get_state (GracewellServer *self, GSocket *socket);
GRACEWELL_API GSocket *gracewell_server_get_listener (GracewellServer *self, GSocket *socket);
GRACEWELL_API gboolean gracewell_server_will_hand_over (GracewellServer *self, GSocket *socket);

/* Other descriptors that outlive an instance */
GRACEWELL_API gboolean gracewell_lifecycle_keep_fd (GracewellLifecycle *self,
                                                    const char *name,
                                                    int fd,
                                                    GError **error);
GRACEWELL_API int gracewell_lifecycle_dup_kept_fd (GracewellLifecycle *self, const char *name);
GRACEWELL_API void gracewell_lifecycle_forget_fd (GracewellLifecycle *self, const char *name);

G_END_DECLS
