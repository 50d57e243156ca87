/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>
#include <libsoup/soup.h>

void gw_websocket_go_away (SoupWebsocketConnection *websocket);
void gw_websocket_hurry (SoupWebsocketConnection *websocket, GracewellServer *server);
