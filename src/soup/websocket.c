/* SPDX-License-Identifier: MIT */

/* Ends a WebSocket when draining begins.
 *
 * libsoup waits five seconds for the peer to answer a close, and in a restart every other client
 * waits with it. A peer that is asleep finds our close when it wakes, so we stop listening sooner.
 */

#include "websocket.h"

#include "transport.h"

constexpr int ANSWER_LIMIT_MS = 250;

/* libsoup writes whenever there is room, so room means that it has nothing more to send. It then
 * reads the end of the input, and closes. */
static gboolean
on_answer_overdue (gpointer data)
{
  SoupWebsocketConnection *websocket = data;
  GIOStream *stream = soup_websocket_connection_get_io_stream (websocket);

  if (soup_websocket_connection_get_state (websocket) == SOUP_WEBSOCKET_STATE_CLOSED)
    return G_SOURCE_REMOVE;

  GSocket *socket = gw_transport_find_socket (g_io_stream_get_output_stream (stream));

  if (socket == NULL)
    return G_SOURCE_REMOVE;
  if (g_socket_condition_check (socket, G_IO_OUT) == 0)
    return G_SOURCE_CONTINUE;

  g_socket_shutdown (socket, TRUE, FALSE, NULL);
  return G_SOURCE_REMOVE;
}

void
gw_websocket_go_away (SoupWebsocketConnection *websocket)
{
  if (soup_websocket_connection_get_state (websocket) == SOUP_WEBSOCKET_STATE_OPEN)
    soup_websocket_connection_close (websocket, SOUP_WEBSOCKET_CLOSE_GOING_AWAY, NULL);
}

/* Gives the peer only a moment more to answer our close. */
void
gw_websocket_hurry (SoupWebsocketConnection *websocket, GracewellServer *server)
{
  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);

  if (lifecycle == NULL)
    return;

  g_autoptr (GSource) timer = g_timeout_source_new (ANSWER_LIMIT_MS);

  /* The closure ends with the WebSocket, and the timer with the closure. */
  g_source_set_closure (
      timer, g_cclosure_new_object (G_CALLBACK (on_answer_overdue), G_OBJECT (websocket)));
  g_source_attach (timer, gracewell_lifecycle_get_context (lifecycle));
}
