/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>
#include <libsoup/soup.h>

G_BEGIN_DECLS

GRACEWELL_API GracewellServer *gracewell_soup_attach (GracewellLifecycle *lifecycle,
                                                      SoupServer *soup);
GRACEWELL_API GSocket *gracewell_soup_listen_https (GracewellServer *server,
                                                    const char *name,
                                                    const char *address,
                                                    GError **error);
GRACEWELL_API void gracewell_soup_add_health (GracewellServer *server, const char *path);
GRACEWELL_API void gracewell_soup_add_websocket (GracewellServer *server,
                                                 SoupWebsocketConnection *websocket);

G_END_DECLS
