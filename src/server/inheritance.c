/* SPDX-License-Identifier: MIT */

/* Where a listener comes from: a socket unit, an earlier instance, or a new bind().
 *
 * Nothing that still works is taken out of the store before READY, unless it is in the way, so a
 * start that fails leaves all of it to the next. A successor does not even do that, since its
 * predecessor is still serving. Descriptors that the program stored for itself are never touched.
 *
 * Used on the lifecycle's context.
 */

#include "server/inheritance.h"

#include "base/text.h"
#include "gracewell-types.h"
#include "manager/descriptors.h"
#include "manager/notify.h"
#include "manager/store.h"
#include "server/address.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static gboolean
descriptor_has_type (const GwDescriptor *descriptor, GSocketType type)
{
  if (type == G_SOCKET_TYPE_DATAGRAM)
    return sd_is_socket (descriptor->fd, AF_UNSPEC, SOCK_DGRAM, -1) > 0;
  return sd_is_socket (descriptor->fd, AF_UNSPEC, SOCK_STREAM, TRUE) > 0;
}

static gboolean
descriptor_is_stored_listener (const GwDescriptor *descriptor)
{
  return g_str_has_prefix (descriptor->name, GW_LISTENER_PREFIX);
}

static GSocketAddress *
get_local_address (int fd)
{
  struct sockaddr_storage native;
  socklen_t length = sizeof native;

  if (getsockname (fd, (struct sockaddr *) &native, &length) < 0)
    return NULL;
  return g_socket_address_new_from_native (&native, length);
}

static gboolean
descriptor_is_at (const GwDescriptor *descriptor, GSocketAddress *address)
{
  g_autoptr (GSocketAddress) bound = get_local_address (descriptor->fd);
  g_autofree char *found = gw_address_to_string (bound);
  g_autofree char *wanted = gw_address_to_string (address);

  return g_str_equal (found, wanted);
}

static GwListener *
descriptor_claim (const GwDescriptor *descriptor, const char *name, GwOrigin origin)
{
  g_autoptr (GSocket) socket = g_socket_new_from_fd (descriptor->fd, NULL);
  GwListener *listener = gw_listener_new (socket, name, origin);

  g_free (gw_descriptors_claim (descriptor->fd));
  if (origin == GW_ORIGIN_EARLIER)
    listener->store_name = g_strdup (descriptor->name);
  return listener;
}

/* Says which file is at @address now, if it is a path. An inode's number is not reused while a
 * socket is bound to it, so this changes whenever the path stops naming that socket. */
static char *
identify_file (GSocketAddress *address)
{
  const char *path = gw_address_get_path (address);
  struct stat status;

  if (path == NULL || lstat (path, &status) < 0)
    return g_strdup ("-0.0");
  return g_strdup_printf ("-%llx.%llx", (unsigned long long) status.st_dev,
                          (unsigned long long) status.st_ino);
}

static gboolean
is_any_port (GSocketAddress *address)
{
  return G_IS_INET_SOCKET_ADDRESS (address) && gw_address_get_port (address) == 0;
}

/* Returns the name under which a listener is stored, which is made from its address. Several
 * listeners can ask for port 0, so for those it is also made from the listener's own name, and from
 * @n_earlier, the number of earlier requests that were the same. */
static char *
make_store_name (const GwListenRequest *request, guint n_earlier)
{
  g_autoptr (GString) key = g_string_new (NULL);
  g_autofree char *text = gw_address_to_string (request->address);
  g_autofree char *file = identify_file (request->address);

  if (request->type == G_SOCKET_TYPE_DATAGRAM)
    g_string_append (key, "datagram ");
  if (n_earlier > 0)
    g_string_append_printf (key, "%u ", n_earlier);
  g_string_append (key, text);
  if (is_any_port (request->address))
    g_string_append (key, request->name);

  g_autofree char *hash = g_compute_checksum_for_string (G_CHECKSUM_SHA256, key->str, -1);

  return g_strdup_printf (GW_LISTENER_PREFIX "%.16s%s", hash, file);
}

/* Takes a listener out of the store for good, with its file if that is still its own. */
static void
remove_from_store (const char *store_name, GSocketAddress *address)
{
  g_autofree char *file = identify_file (address);
  const char *path = gw_address_get_path (address);

  gw_store_remove (store_name);
  if (path != NULL && g_str_has_suffix (store_name, file))
    unlink (path);
}

/* The manager closes its copy in its own time, and the port may be wanted now. */
static void
release_port (int fd)
{
  shutdown (fd, SHUT_RDWR);
  setsockopt (fd, SOL_SOCKET, SO_REUSEADDR, &(int){ TRUE }, sizeof (int));
}

static void
descriptor_drop (const GwDescriptor *descriptor, gboolean is_in_use)
{
  g_autoptr (GSocketAddress) address = get_local_address (descriptor->fd);

  remove_from_store (descriptor->name, address);
  if (!is_in_use)
    release_port (descriptor->fd);
  close (descriptor->fd);
}

/* Returns a stored listener that has the port of @request at another address, or NULL. */
static const GwDescriptor *
find_rival (const GwListenRequest *request, GPtrArray *unclaimed)
{
  guint16 port = gw_address_get_port (request->address);

  for (guint i = 0; port != 0 && i < unclaimed->len; i++)
    {
      const GwDescriptor *descriptor = unclaimed->pdata[i];
      g_autoptr (GSocketAddress) bound = get_local_address (descriptor->fd);

      if (descriptor_is_stored_listener (descriptor) &&
          descriptor_has_type (descriptor, request->type) && gw_address_get_port (bound) == port)
        return descriptor;
    }

  return NULL;
}

static GSocket *
bind_despite_rivals (const GwListenRequest *request, GPtrArray *unclaimed, GError **error)
{
  g_autoptr (GError) cause = NULL;
  gboolean reuse = request->type == G_SOCKET_TYPE_STREAM;
  GSocket *socket = gw_listener_bind (request->address, request->type, reuse, &cause);
  const GwDescriptor *rival = NULL;

  if (socket != NULL)
    return socket;

  if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_ADDRESS_IN_USE))
    rival = find_rival (request, unclaimed);

  if (rival == NULL)
    g_propagate_error (error, g_steal_pointer (&cause));
  else if (gw_manager_get_role () == GW_ROLE_SUCCESSOR)
    g_set_error (error, cause->domain, cause->code,
                 "%s: the running instance has this port at another address, and that change takes "
                 "a restart",
                 cause->message);
  else
    {
      for (; rival != NULL; rival = find_rival (request, unclaimed))
        descriptor_drop (rival, FALSE);
      return gw_listener_bind (request->address, request->type, TRUE, error);
    }

  return NULL;
}

static GwListener *
bind_and_store (const GwListenRequest *request,
                guint n_earlier,
                GPtrArray *unclaimed,
                GError **error)
{
  g_autoptr (GSocket) socket = bind_despite_rivals (request, unclaimed, error);

  if (socket == NULL)
    return NULL;
  if (request->is_embedded)
    return gw_listener_new (socket, request->name, GW_ORIGIN_PROGRAM);

  GwListener *listener = gw_listener_new (socket, request->name, GW_ORIGIN_LIBRARY);

  listener->store_name = make_store_name (request, n_earlier);
  gw_descriptors_add (listener->store_name, g_socket_get_fd (socket));

  /* A successor's message would wait, and its copy of the socket would keep the file if it failed. */
  if (gw_manager_get_role () == GW_ROLE_MAIN)
    gw_store_put (listener->store_name, g_socket_get_fd (socket));
  return listener;
}

static GwListener *
claim_stored_or_bind (const GwListenRequest *request, GPtrArray *unclaimed, GError **error)
{
  for (guint n_earlier = 0;; n_earlier++)
    {
      g_autofree char *store_name = make_store_name (request, n_earlier);

      for (guint i = 0; i < unclaimed->len; i++)
        {
          const GwDescriptor *descriptor = unclaimed->pdata[i];

          if (g_str_equal (descriptor->name, store_name) &&
              descriptor_has_type (descriptor, request->type))
            return descriptor_claim (descriptor, request->name, GW_ORIGIN_EARLIER);
        }

      if (!is_any_port (request->address) || !gw_descriptors_contain (store_name))
        return bind_and_store (request, n_earlier, unclaimed, error);
    }
}

typedef gboolean (*MatchFunc) (const GwDescriptor *descriptor, const GwListenRequest *request);

static gboolean
matches_name (const GwDescriptor *descriptor, const GwListenRequest *request)
{
  return g_str_equal (descriptor->name, request->name);
}

static gboolean
matches_name_and_type (const GwDescriptor *descriptor, const GwListenRequest *request)
{
  return matches_name (descriptor, request) && descriptor_has_type (descriptor, request->type);
}

static gboolean
matches_name_as_datagram (const GwDescriptor *descriptor, const GwListenRequest *request)
{
  return request->allows_datagrams && matches_name (descriptor, request) &&
         descriptor_has_type (descriptor, G_SOCKET_TYPE_DATAGRAM);
}

/* Whether a socket unit's listener that has some other name is the one that is asked for. */
static gboolean
matches_address (const GwDescriptor *descriptor, const GwListenRequest *request)
{
  if (!descriptor_has_type (descriptor, request->type) ||
      descriptor_is_stored_listener (descriptor) ||
      g_str_has_prefix (descriptor->name, GW_KEPT_PREFIX))
    return FALSE;
  if (request->address != NULL)
    return descriptor_is_at (descriptor, request->address);

  /* These are the names given in the absence of FileDescriptorName=. */
  return g_str_has_suffix (descriptor->name, ".socket") ||
         g_str_equal (descriptor->name, "unknown");
}

/* Returns whether any matched. */
static gboolean
claim_matching (const GwListenRequest *request,
                GPtrArray *unclaimed,
                MatchFunc matches,
                GPtrArray *found)
{
  for (guint i = 0; i < unclaimed->len; i++)
    if (matches (unclaimed->pdata[i], request))
      g_ptr_array_add (found,
                       descriptor_claim (unclaimed->pdata[i], request->name, GW_ORIGIN_UNIT));

  return found->len > 0;
}

static void
explain_missing (const GwListenRequest *request, gboolean has_wrong_type, GError **error)
{
  g_autofree char *name = gw_text_clean (request->name, GW_NAME_MAX);

  if (!has_wrong_type)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND,
                 "No address to listen on was given, and no socket unit passed a socket \"%s\"",
                 name);
  else if (request->type == G_SOCKET_TYPE_STREAM)
    g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                 "The socket \"%s\" is not a listening stream: its unit needs ListenStream= and "
                 "Accept=no",
                 name);
  else
    g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                 "The socket \"%s\" is not for datagrams: its unit needs ListenDatagram=", name);
}

/* Returns the GwListeners for @request: a socket unit's, else the stored one, else a new one. */
GPtrArray *
gw_inheritance_listen (const GwListenRequest *request, GError **error)
{
  g_autoptr (GPtrArray) found = g_ptr_array_new_with_free_func ((GDestroyNotify) gw_listener_unref);
  g_autoptr (GPtrArray) unclaimed =
      request->is_embedded ? g_ptr_array_new () : gw_descriptors_list_unclaimed ();

  if (claim_matching (request, unclaimed, matches_name_and_type, found) ||
      claim_matching (request, unclaimed, matches_name_as_datagram, found))
    return g_steal_pointer (&found);

  gboolean has_wrong_type =
      g_ptr_array_find_with_equal_func (unclaimed, request, (GEqualFunc) matches_name, NULL);

  if (!has_wrong_type && claim_matching (request, unclaimed, matches_address, found))
    return g_steal_pointer (&found);

  if (has_wrong_type || request->address == NULL)
    {
      explain_missing (request, has_wrong_type, error);
      return NULL;
    }

  GwListener *listener = claim_stored_or_bind (request, unclaimed, error);

  if (listener == NULL)
    return NULL;

  g_ptr_array_add (found, listener);
  return g_steal_pointer (&found);
}

/* Wraps a listener that the program got for itself. It is not stored, since the next instance will
 * want to bind the same address. */
GwListener *
gw_inheritance_adopt (GSocket *socket)
{
  g_autofree char *inherited_as = gw_descriptors_claim (g_socket_get_fd (socket));

  return gw_listener_new (socket, "", inherited_as != NULL ? GW_ORIGIN_UNIT : GW_ORIGIN_PROGRAM);
}

/* At READY: drops the stored listeners that nobody asked for, and returns whether there were any. */
gboolean
gw_inheritance_drop_unclaimed (gboolean has_predecessor)
{
  g_autoptr (GPtrArray) unclaimed = gw_descriptors_list_unclaimed ();
  gboolean dropped = FALSE;

  for (guint i = 0; i < unclaimed->len; i++)
    if (descriptor_is_stored_listener (unclaimed->pdata[i]))
      {
        descriptor_drop (unclaimed->pdata[i], has_predecessor);
        dropped = TRUE;
      }

  return dropped;
}

/* At READY: offers the store a listener that this instance has bound. When it was bound, the store
 * may have been full, or we may not have been the main process yet. */
void
gw_inheritance_store_again (const GwListener *listener)
{
  if (listener->origin != GW_ORIGIN_LIBRARY || g_socket_is_closed (listener->socket))
    return;

  gw_store_remove (listener->store_name);
  gw_store_put (listener->store_name, g_socket_get_fd (listener->socket));
}

/* Closes a listener that the program no longer wants, in this instance or the next. A socket
 * unit's can be asked for again. */
void
gw_inheritance_withdraw (GwListener *listener)
{
  int fd = g_socket_get_fd (listener->socket);

  /* A successor that may yet fail leaves the socket to its predecessor. */
  if (listener->origin == GW_ORIGIN_UNIT ||
      (listener->origin == GW_ORIGIN_EARLIER && gw_manager_get_role () != GW_ROLE_MAIN))
    gw_descriptors_give_back (fd);
  else if (listener->store_name != NULL)
    {
      remove_from_store (listener->store_name, listener->bound);
      release_port (fd);
      g_socket_close (listener->socket, NULL);
      gw_descriptors_close (listener->store_name);
    }

  gw_listener_close (listener);
}
