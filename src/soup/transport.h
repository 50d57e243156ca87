/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>
#include <libsoup/soup.h>

/* The bytes of one connection: its socket, its TLS session, and input that was read and not used.
 * It is used on the lifecycle's context, or on any one thread once the program has stolen it. */
typedef struct _GwTransport GwTransport;

typedef void (*GwHandshakeFunc) (gboolean succeeded, gpointer data);

GwTransport *gw_transport_new (GracewellServer *server, GSocket *socket, GBytes *input);
GwTransport *gw_transport_ref (GwTransport *self);
void gw_transport_unref (GwTransport *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwTransport, gw_transport_unref)

GSocket *gw_transport_get_socket (GwTransport *self);
GSocket *gw_transport_find_socket (GOutputStream *output);
gboolean
gw_transport_get_addresses (GwTransport *self, GSocketAddress **local, GSocketAddress **remote);
void gw_transport_save_timeout (GwTransport *self);
void gw_transport_load_timeout (GwTransport *self);

GByteArray *gw_transport_get_input (GwTransport *self);
void gw_transport_use_input (GwTransport *self, gsize length);
GPollableInputStream *gw_transport_get_input_stream (GwTransport *self);
GOutputStream *gw_transport_get_output_stream (GwTransport *self);
gssize gw_transport_receive (GwTransport *self, GError **error);

gboolean gw_transport_set_up_tls (GwTransport *self, SoupServer *soup);
GTlsConnection *gw_transport_get_tls (GwTransport *self);
void gw_transport_shake_hands (GwTransport *self, GwHandshakeFunc func, gpointer data);

void gw_transport_close (GwTransport *self);
void gw_transport_abandon (GwTransport *self);
