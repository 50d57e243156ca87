/* SPDX-License-Identifier: MIT */

/* A request that is being collected at the beginning of a connection's input.
 *
 * libsoup sees a request only when its head is whole, and its body too if that is small. Until then
 * it is mere bytes, which can go to the next instance with the connection. So a restart does not
 * wait for a client that is slow to send.
 */

#include "request.h"

#include "framing.h"

#include <libsoup/soup.h>
#include <string.h>

/* More than any release of libsoup accepts. */
constexpr int MAX_HEAD_LENGTH = 128 * 1024;

constexpr int MAX_COLLECTED_BODY_LENGTH = 64 * 1024;

/* Some clients end a body with a line break that belongs to no request. */
gsize
gw_request_count_leading_line_breaks (const GByteArray *input)
{
  gsize count = 0;

  while (count < input->len && (input->data[count] == '\r' || input->data[count] == '\n'))
    count++;
  return count;
}

/* Takes in what has been added to @input. */
void
gw_request_measure (GwRequest *self, const GByteArray *input)
{
  if (self->head_length > 0)
    return;

  self->head_length = gw_framing_find_head_end (input->data, input->len, self->n_searched);
  self->n_searched = input->len;
  if (self->head_length == 0)
    return;

  gsize body_length = gw_framing_get_unprompted_body_length (input->data, self->head_length);

  if (body_length <= MAX_COLLECTED_BODY_LENGTH)
    self->body_length = body_length;
}

/* Waits for no more of the request. As in libsoup, the end of the input also ends a head. */
void
gw_request_end_early (GwRequest *self, GByteArray *input)
{
  if (self->head_length == 0)
    g_byte_array_append (input, (const guint8 *) "\r\n\r\n", strlen ("\r\n\r\n"));
  gw_request_measure (self, input);
  self->body_length = 0;
}

gboolean
gw_request_is_whole (const GwRequest *self, const GByteArray *input)
{
  return self->head_length > 0 && input->len >= self->head_length + self->body_length;
}

gboolean
gw_request_is_too_long (const GwRequest *self)
{
  return self->head_length == 0 && self->n_searched > MAX_HEAD_LENGTH;
}

gboolean
gw_request_asks_for (const GByteArray *input, const char *path)
{
  const guint8 *space = memchr (input->data, ' ', input->len);
  gsize length = strlen (path);

  return space != NULL && (gsize) (input->data + input->len - space) > length + 1 &&
         memcmp (space + 1, path, length) == 0 &&
         (space[length + 1] == ' ' || space[length + 1] == '?');
}

static gboolean
is_http_1_0_without_host (const guint8 *head, gsize length)
{
  if (memmem (head, length, "HTTP/1.0", strlen ("HTTP/1.0")) == NULL)
    return FALSE;

  g_autoptr (SoupMessageHeaders) headers = soup_message_headers_new (SOUP_MESSAGE_HEADERS_REQUEST);
  SoupHTTPVersion version;

  return soup_headers_parse_request ((const char *) head, (int) length, headers, NULL, NULL,
                                     &version) == SOUP_STATUS_OK &&
         version == SOUP_HTTP_1_0 && soup_message_headers_get_one (headers, "Host") == NULL;
}

/* HTTP/1.0 needs no Host, and health checks often send none. libsoup then makes one from the local
 * IP address. On a Unix socket it would log criticals and answer 400, so this adds one. */
void
gw_request_supply_host (GwRequest *self, GByteArray *input)
{
  static const char host[] = "Host: localhost\r\n";
  const gsize host_length = strlen (host);
  const gsize old_length = input->len;

  if (!is_http_1_0_without_host (input->data, self->head_length))
    return;

  gsize at = (guint8 *) memchr (input->data, '\n', self->head_length) + 1 - input->data;

  g_byte_array_set_size (input, old_length + host_length);
  memmove (input->data + at + host_length, input->data + at, old_length - at);
  memcpy (input->data + at, host, host_length);
  self->head_length += host_length;
}
