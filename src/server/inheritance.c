/* SPDX-License-Identifier: MIT */

/* What the manager passed to this instance, and what we leave with it for the next.
 *
 * Three kinds of descriptor arrive together, told apart by name: a socket unit's listeners, those
 * that an earlier instance stored, and queues of connections. Nothing that still works is taken out
 * of the store before READY, unless it is in the way, so a start that fails leaves all of it to the
 * next. Descriptors that the program stored for itself are never touched.
 *
 * Used on the lifecycle's context.
 */

#include "server/inheritance.h"

#include "gracewell-types.h"
#include "server/address.h"
#include "server/store.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define STORED_PREFIX "gracewell-listener-"

typedef struct
{
  char *name; /* (owned) */
  int fd;     /* -1 once claimed or dropped */
  ino_t inode;
} Passed;

struct _GwInheritance
{
  gboolean managed;
  gboolean made_room;
  Passed *passed; /* (owned); the last has no name */
  int queue;      /* The writing end of our own queue, or -1 */
};

static ino_t
get_inode (int fd)
{
  struct stat status;

  return fstat (fd, &status) == 0 ? status.st_ino : 0;
}

/* Without @managed, nothing is inherited or stored. */
GwInheritance *
gw_inheritance_new (gboolean managed)
{
  GwInheritance *self = g_new0 (GwInheritance, 1);
  g_autofree char **names = NULL;
  int n_passed = managed ? sd_listen_fds_with_names (FALSE, &names) : 0;

  self->managed = managed;
  self->queue = -1;
  self->passed = g_new0 (Passed, MAX (n_passed, 0) + 1);
  for (int i = 0, fd = SD_LISTEN_FDS_START; i < n_passed; i++, fd++)
    self->passed[i] = (Passed){ names[i], fd, get_inode (fd) };
  return self;
}

void
gw_inheritance_free (GwInheritance *self)
{
  for (Passed *entry = self->passed; entry->name != NULL; entry++)
    g_free (entry->name);
  if (self->queue >= 0)
    close (self->queue);
  g_free (self->passed);
  g_free (self);
}

static gboolean
is_listener (const Passed *entry)
{
  return entry->fd >= 0 && sd_is_socket (entry->fd, AF_UNSPEC, SOCK_STREAM, TRUE) > 0;
}

static gboolean
is_stored (const Passed *entry)
{
  return entry->fd >= 0 && g_str_has_prefix (entry->name, STORED_PREFIX);
}

static GSocketAddress *
get_address (const Passed *entry)
{
  struct sockaddr_storage native;
  socklen_t length = sizeof native;

  if (getsockname (entry->fd, (struct sockaddr *) &native, &length) < 0)
    return NULL;
  return g_socket_address_new_from_native (&native, length);
}

static gboolean
is_at (const Passed *entry, GSocketAddress *address)
{
  g_autoptr (GSocketAddress) bound = get_address (entry);
  g_autofree char *found = gw_address_to_string (bound);
  g_autofree char *wanted = gw_address_to_string (address);

  return g_str_equal (found, wanted);
}

static GwListener *
claim (Passed *entry, const char *name)
{
  g_autoptr (GSocket) socket = g_socket_new_from_fd (g_steal_fd (&entry->fd), NULL);

  return gw_listener_new (socket, name, TRUE);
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

/* The name in the store for what the program asked for. With port 0 the address says too little,
 * and only then does the listener's own name count. */
static char *
make_store_name (const char *name, GSocketAddress *address)
{
  gboolean any_port = G_IS_INET_SOCKET_ADDRESS (address) && gw_address_get_port (address) == 0;
  g_autofree char *text = gw_address_to_string (address);
  g_autofree char *key = g_strconcat (text, any_port ? name : "", NULL);
  g_autofree char *hash = g_compute_checksum_for_string (G_CHECKSUM_SHA256, key, -1);
  g_autofree char *file = identify_file (address);

  return g_strdup_printf (STORED_PREFIX "%.16s%s", hash, file);
}

/* Takes a listener out of the store for good, with its file if that is still its own. */
static void
drop (Passed *entry)
{
  g_autoptr (GSocketAddress) address = get_address (entry);
  g_autofree char *file = identify_file (address);
  const char *path = gw_address_get_path (address);

  gw_store_remove (entry->name);
  if (path != NULL && g_str_has_suffix (entry->name, file))
    unlink (path);

  /* The manager closes its copy in its own time, and the port may be wanted now. */
  shutdown (entry->fd, SHUT_RDWR);
  close (g_steal_fd (&entry->fd));
}

static void
drop_rivals (GwInheritance *self, GSocketAddress *address)
{
  guint16 port = gw_address_get_port (address);

  for (Passed *entry = self->passed; entry->name != NULL; entry++)
    {
      g_autoptr (GSocketAddress) bound = is_stored (entry) ? get_address (entry) : NULL;

      if (bound != NULL && port != 0 && gw_address_get_port (bound) == port)
        drop (entry);
    }
}

static void
store (GwListener *listener)
{
  if (listener->store_name == NULL ||
      !gw_store_put (listener->store_name, g_socket_get_fd (listener->socket)))
    return;

  listener->outlives = TRUE;
  g_clear_pointer (&listener->store_name, g_free);
}

/* After settling: stores a listener for which there was no room, if there may be now. */
void
gw_inheritance_store_again (GwInheritance *self, GwListener *listener)
{
  if (self->made_room)
    store (listener);
}

static GwListener *
bind_and_store (GwInheritance *self, const char *name, GSocketAddress *address, GError **error)
{
  g_autoptr (GError) first = NULL;
  GwListener *listener = gw_listener_bind (name, address, &first);

  if (listener == NULL)
    {
      if (g_error_matches (first, G_IO_ERROR, G_IO_ERROR_ADDRESS_IN_USE))
        drop_rivals (self, address);
      listener = gw_listener_bind (name, address, error);
    }

  if (listener != NULL && self->managed)
    {
      listener->store_name = make_store_name (name, address);
      store (listener);
    }

  return listener;
}

/* Whether a socket unit's listener that has some other name is the one that is asked for. */
static gboolean
stands_in (const Passed *entry, GSocketAddress *address)
{
  if (!is_listener (entry) || is_stored (entry))
    return FALSE;
  if (address != NULL)
    return is_at (entry, address);

  /* These are the names given in the absence of FileDescriptorName=. */
  return g_str_has_suffix (entry->name, ".socket") || g_str_equal (entry->name, "unknown");
}

static gboolean
claim_named (GwInheritance *self, const char *name, GPtrArray *found, GError **error)
{
  for (Passed *entry = self->passed; entry->name != NULL; entry++)
    {
      if (entry->fd < 0 || !g_str_equal (entry->name, name))
        continue;

      if (!is_listener (entry))
        {
          g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                       "The socket \"%s\" is not a listening stream: its unit needs ListenStream= "
                       "and Accept=no",
                       name);
          return FALSE;
        }

      g_ptr_array_add (found, claim (entry, name));
    }

  return TRUE;
}

static void
claim_unnamed (GwInheritance *self, const char *name, GSocketAddress *address, GPtrArray *found)
{
  g_autofree char *store_name = address != NULL ? make_store_name (name, address) : NULL;

  for (Passed *entry = self->passed; entry->name != NULL; entry++)
    if (stands_in (entry, address) ||
        (is_listener (entry) && g_strcmp0 (entry->name, store_name) == 0))
      g_ptr_array_add (found, claim (entry, name));
}

/* Returns the listeners for @name: a socket unit's, else the stored one, else a new one. */
GPtrArray *
gw_inheritance_listen (GwInheritance *self,
                       const char *name,
                       GSocketAddress *address,
                       GError **error)
{
  g_autoptr (GPtrArray) found = g_ptr_array_new_with_free_func ((GDestroyNotify) gw_listener_free);
  GwListener *bound = NULL;

  if (!claim_named (self, name, found, error))
    return NULL;
  if (found->len == 0)
    claim_unnamed (self, name, address, found);

  if (found->len == 0 && address == NULL)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND,
                 "No address to listen on was given, and no socket unit passed a socket \"%s\"",
                 name);
  else if (found->len == 0 && (bound = bind_and_store (self, name, address, error)) != NULL)
    g_ptr_array_add (found, bound);

  return found->len > 0 ? g_steal_pointer (&found) : NULL;
}

/* Wraps a listener that the program got for itself. It is not stored, since the next instance will
 * want to bind the same address. */
GwListener *
gw_inheritance_adopt (GwInheritance *self, GSocket *socket)
{
  ino_t inode = get_inode (g_socket_get_fd (socket));
  gboolean outlives = FALSE;

  for (Passed *entry = self->passed; entry->name != NULL; entry++)
    if (entry->inode == inode)
      {
        entry->fd = -1;
        outlives = TRUE;
      }

  return gw_listener_new (socket, "", outlives);
}

/* At READY: drops the stored listeners that nobody asked for, and offers @func the connections that
 * were handed over. Returns how many of those had to be closed. */
guint
gw_inheritance_settle (GwInheritance *self, GwHandoverFunc func, gpointer user_data)
{
  guint n_closed = 0;

  for (Passed *entry = self->passed; entry->name != NULL; entry++)
    {
      gboolean is_queue = entry->fd >= 0 && g_str_equal (entry->name, GW_HANDOVER_NAME);

      self->made_room |= is_queue || is_stored (entry);
      if (is_stored (entry))
        drop (entry);
      else if (is_queue)
        {
          n_closed += gw_handover_receive (entry->fd, func, user_data);
          close (g_steal_fd (&entry->fd));
          gw_store_remove (GW_HANDOVER_NAME);
        }
    }

  return n_closed;
}

/* Returns the writing end of a queue that the manager keeps, borrowed, or -1 if there is none. */
int
gw_inheritance_open_queue (GwInheritance *self)
{
  int reader;

  if (self->queue >= 0 || !self->managed || !gw_handover_open (&reader, &self->queue))
    return self->queue;

  if (!gw_store_put (GW_HANDOVER_NAME, reader))
    close (g_steal_fd (&self->queue));
  close (reader);
  return self->queue;
}
