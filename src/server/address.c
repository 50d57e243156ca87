/* SPDX-License-Identifier: MIT */

/* Addresses, spelled as in a socket unit's ListenStream=. No name is ever resolved. */

#include "server/address.h"

#include "base/text.h"
#include "gracewell-types.h"

#include <gio/gunixsocketaddress.h>
#include <net/if.h>
#include <string.h>
#include <sys/un.h>

#define UNIX_NAME_MAX (sizeof ((struct sockaddr_un *) NULL)->sun_path - 1)

#define EXPECTED "expected a port, 127.0.0.1:PORT, [::1]:PORT, an absolute path or @NAME"

/* Each parser returns NULL and says why in @problem. */

static GSocketAddress *
parse_unix (const char *text, const char **problem)
{
  gboolean abstract = text[0] == '@';
  const char *name = text + abstract;

  if (strlen (name) > UNIX_NAME_MAX)
    *problem = "a Unix socket's name has at most 107 bytes";
  else if (text[1] == '\0')
    *problem = "the Unix socket has no name";
  else
    return g_unix_socket_address_new_with_type (
        name, -1, abstract ? G_UNIX_SOCKET_ADDRESS_ABSTRACT : G_UNIX_SOCKET_ADDRESS_PATH);

  return NULL;
}

static GInetAddress *
parse_host (char *host)
{
  gsize length = strlen (host);

  if (length == 0 || g_str_equal (host, "*"))
    return g_inet_address_new_any (G_SOCKET_FAMILY_IPV6);
  if (g_ascii_strcasecmp (host, "localhost") == 0)
    return g_inet_address_new_loopback (G_SOCKET_FAMILY_IPV4);
  if (host[0] != '[' || host[length - 1] != ']')
    return strchr (host, ':') == NULL ? g_inet_address_new_from_string (host) : NULL;

  host[length - 1] = '\0';
  return strchr (host, ':') != NULL ? g_inet_address_new_from_string (host + 1) : NULL;
}

static guint
parse_interface (const char *name)
{
  guint64 index;

  if (g_ascii_string_to_unsigned (name, 10, 1, G_MAXINT, &index, NULL))
    return index;
  return if_nametoindex (name);
}

/* Ends @text at its last @separator, and returns what followed, if anything did. */
static char *
split_last (char *text, char separator)
{
  char *found = strrchr (text, separator);

  if (found == NULL)
    return NULL;

  *found = '\0';
  return found + 1;
}

static GSocketAddress *
parse_inet (char *text, const char **problem)
{
  char no_host[] = "";
  const char *interface = split_last (text, '%');
  const char *port_text = split_last (text, ':');
  g_autoptr (GInetAddress) host = parse_host (port_text != NULL ? text : no_host);
  guint scope = 0;
  guint64 port;

  if (port_text == NULL)
    port_text = text;

  if (host == NULL || !g_ascii_isdigit (*port_text) || strchr (port_text, '.') != NULL)
    *problem = EXPECTED;
  else if (!g_ascii_string_to_unsigned (port_text, 10, 0, G_MAXUINT16, &port, NULL))
    *problem = "a port is a number up to 65535";
  else if (interface != NULL && g_inet_address_get_family (host) != G_SOCKET_FAMILY_IPV6)
    *problem = "only an IPv6 address takes an interface";
  else if (interface != NULL && (scope = parse_interface (interface)) == 0)
    *problem = "there is no such network interface";
  else
    return g_object_new (G_TYPE_INET_SOCKET_ADDRESS, "address", host, "port", (guint) port,
                         "scope-id", scope, NULL);

  return NULL;
}

GSocketAddress *
gw_address_parse (const char *text, GError **error)
{
  g_autofree char *copy = g_strstrip (g_strdup (text));
  const char *problem = NULL;
  GSocketAddress *address =
      *copy == '/' || *copy == '@' ? parse_unix (copy, &problem) : parse_inet (copy, &problem);

  if (address == NULL)
    {
      g_autofree char *clean = gw_text_clean (text, GW_NAME_MAX);

      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                   "\"%s\" is not an address to listen on: %s", clean, problem);
    }

  return address;
}

static char *
inet_to_string (GInetSocketAddress *address)
{
  GInetAddress *host = g_inet_socket_address_get_address (address);
  g_autofree char *digits = g_inet_address_to_string (host);
  guint port = g_inet_socket_address_get_port (address);

  if (g_inet_address_get_family (host) == G_SOCKET_FAMILY_IPV4)
    return g_strdup_printf ("%s:%u", digits, port);

  guint scope = g_inet_socket_address_get_scope_id (address);

  return scope == 0 ? g_strdup_printf ("[%s]:%u", digits, port)
                    : g_strdup_printf ("[%s]:%u%%%u", digits, port, scope);
}

/* Gives the one spelling of @address. It is part of the hand-over format. */
char *
gw_address_to_string (GSocketAddress *address)
{
  if (G_IS_INET_SOCKET_ADDRESS (address))
    return inet_to_string (G_INET_SOCKET_ADDRESS (address));
  if (!G_IS_UNIX_SOCKET_ADDRESS (address))
    return g_strdup ("");

  return g_strconcat (gw_address_get_path (address) != NULL ? "" : "@",
                      g_unix_socket_address_get_path (G_UNIX_SOCKET_ADDRESS (address)), NULL);
}

/* Returns the port, or 0 if @address has none. */
guint16
gw_address_get_port (GSocketAddress *address)
{
  return G_IS_INET_SOCKET_ADDRESS (address)
             ? g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (address))
             : 0;
}

/* Returns the file that @address names, or NULL if it names none. */
const char *
gw_address_get_path (GSocketAddress *address)
{
  if (!G_IS_UNIX_SOCKET_ADDRESS (address))
    return NULL;

  GUnixSocketAddress *local = G_UNIX_SOCKET_ADDRESS (address);

  return g_unix_socket_address_get_address_type (local) == G_UNIX_SOCKET_ADDRESS_PATH
             ? g_unix_socket_address_get_path (local)
             : NULL;
}
