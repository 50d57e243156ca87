/* SPDX-License-Identifier: MIT */

/* HTTP/1.0 needs no Host, and health checks often send none. libsoup then makes one from the local
 * IP address, and on a Unix socket logs criticals and answers 400. So there we read each head
 * before it does, and give such a request a Host.
 */

#include "gracewell-soup-private.h"

#include <string.h>

static gboolean
lacks_host (const GByteArray *head)
{
  if (memmem (head->data, head->len, "HTTP/1.0", strlen ("HTTP/1.0")) == NULL)
    return FALSE;

  g_autoptr (SoupMessageHeaders) headers = soup_message_headers_new (SOUP_MESSAGE_HEADERS_REQUEST);
  SoupHTTPVersion version;

  return soup_headers_parse_request ((const char *) head->data, (int) head->len, headers, NULL,
                                     NULL, &version) == SOUP_STATUS_OK &&
         version == SOUP_HTTP_1_0 && soup_message_headers_get_one (headers, "Host") == NULL;
}

/* Called when a request's first bytes have come. */
void
gw_host_begin (GwLink *link)
{
  if (link->head == NULL && g_socket_get_family (link->socket) == G_SOCKET_FAMILY_UNIX)
    link->head = g_byte_array_new ();
}

/* Sees what libsoup is about to get. No bytes are the end of the input, which ends a head too. */
void
gw_host_watch (GwLink *link, const guint8 *input, gsize length)
{
  if (link->head == NULL)
    return;

  g_byte_array_append (link->head, input, length);
  if (length > 0 && !link->framing.has_head)
    return;

  link->lacks_host = link->head->len > 0 && lacks_host (link->head);
  g_clear_pointer (&link->head, g_byte_array_unref);
  gw_host_supply (link);
}

/* libsoup may tell of a message before or after it has read the head, but parses only then. */
void
gw_host_supply (GwLink *link)
{
  if (!link->lacks_host || link->msg == NULL)
    return;

  link->lacks_host = FALSE;
  soup_message_headers_append (soup_server_message_get_request_headers (link->msg), "Host",
                               "localhost");
}
