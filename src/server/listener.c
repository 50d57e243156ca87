/* SPDX-License-Identifier: MIT */

/* Binding and closing listeners, and the care of their files.
 *
 * One rule covers every Unix socket file: it is removed only if it is a socket that refuses
 * connections. That spares an ordinary file, another process's socket, and a socket unit's.
 */

#include "server/listener.h"

#include "base/text.h"
#include "server/address.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel cuts this down to net.core.somaxconn. */
constexpr int FULL_BACKLOG = G_MAXINT;

static gboolean
is_other_file (const char *path)
{
  struct stat status;

  return path != NULL && lstat (path, &status) == 0 && !S_ISSOCK (status.st_mode);
}

static gboolean
remove_if_stale (GSocketAddress *address)
{
  const char *path = gw_address_get_path (address);

  if (path == NULL || is_other_file (path))
    return FALSE;

  /* A datagram socket learns whether anyone is bound there without making a connection. */
  g_autoptr (GSocket) probe = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_DATAGRAM, 0, NULL);
  g_autoptr (GError) error = NULL;

  return probe != NULL && !g_socket_connect (probe, address, NULL, &error) &&
         g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED) && unlink (path) == 0;
}

GwListener *
gw_listener_new (GSocket *socket, const char *name, GwOrigin origin)
{
  GwListener *self = g_new0 (GwListener, 1);

  self->ref_count = 1;
  self->socket = g_object_ref (socket);
  self->name = g_strdup (name);
  self->bound = g_socket_get_local_address (socket, NULL);
  self->address = gw_address_to_string (self->bound);
  self->origin = origin;
  if (origin == GW_ORIGIN_PROGRAM)
    listen (g_socket_get_fd (socket), FULL_BACKLOG);
  return self;
}

static gboolean
is_ipv6_wildcard (GSocketAddress *address)
{
  return g_socket_address_get_family (address) == G_SOCKET_FAMILY_IPV6 &&
         g_inet_address_get_is_any (
             g_inet_socket_address_get_address (G_INET_SOCKET_ADDRESS (address)));
}

static GSocket *
open_socket (GSocketAddress *address, GSocketType type, gboolean reuse, GError **error)
{
  g_autoptr (GSocket) socket = g_socket_new (g_socket_address_get_family (address), type, 0, error);

  remove_if_stale (address);
  if (socket == NULL || !g_socket_bind (socket, address, reuse, error))
    return NULL;

  if (type == G_SOCKET_TYPE_STREAM)
    {
      g_socket_set_listen_backlog (socket, FULL_BACKLOG);
      if (!g_socket_listen (socket, error))
        return NULL;
    }
  else if (reuse)
    {
      g_socket_set_option (socket, SOL_SOCKET, SO_REUSEADDR, FALSE, NULL);
      g_socket_set_option (socket, SOL_SOCKET, SO_REUSEPORT, FALSE, NULL);
    }

  return g_steal_pointer (&socket);
}

static void
explain_failure (GSocketAddress *address, const GError *cause, GError **error)
{
  g_autofree char *text = gw_address_to_string (address);
  g_autofree char *clean = gw_text_clean (text, GW_NAME_MAX);
  /* GIO's message may name the address too, and ends with the system's words. */
  const char *last = g_strrstr (cause->message, ": ");
  const char *why = last != NULL ? last + strlen (": ") : cause->message;

  if (is_other_file (gw_address_get_path (address)))
    why = "A file that is not a socket is in the way";
  g_set_error (error, cause->domain, cause->code, "Cannot listen on %s: %s", clean, why);
}

/* Returns a new socket at @address. For a stream, @reuse only passes over connections that have
 * ended. For datagrams, it shares the port with a socket that allows that. */
GSocket *
gw_listener_bind (GSocketAddress *address, GSocketType type, gboolean reuse, GError **error)
{
  g_autoptr (GError) cause = NULL;
  GSocket *socket = open_socket (address, type, reuse, &cause);

  /* A bare port means every address, also on a machine with no IPv6. */
  if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED) && is_ipv6_wildcard (address))
    {
      g_autoptr (GSocketAddress) ipv4 =
          g_inet_socket_address_new_from_string ("0.0.0.0", gw_address_get_port (address));

      g_clear_error (&cause);
      socket = open_socket (ipv4, type, reuse, &cause);
    }

  if (socket == NULL)
    explain_failure (address, cause, error);
  return socket;
}

gboolean
gw_listener_is_datagram (const GwListener *self)
{
  return g_socket_get_socket_type (self->socket) == G_SOCKET_TYPE_DATAGRAM;
}

/* Closes our descriptor, and removes the socket's file if nobody else has the socket. */
void
gw_listener_close (GwListener *self)
{
  g_socket_close (self->socket, NULL);
  if (self->origin != GW_ORIGIN_UNIT)
    remove_if_stale (self->bound);
  g_clear_object (&self->bound);
}

GwListener *
gw_listener_ref (GwListener *self)
{
  g_atomic_int_inc (&self->ref_count);
  return self;
}

void
gw_listener_unref (GwListener *self)
{
  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  gw_listener_close (self);
  g_object_unref (self->socket);
  g_free (self->name);
  g_free (self->address);
  g_free (self->store_name);
  g_free (self);
}
