/* SPDX-License-Identifier: MIT */

/* A channel is a SOCK_SEQPACKET socket. Each message is the version, a word and perhaps some text,
 * with spaces between them. */

#include "upgrade/channel.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *const words[] = {
  [GW_WORD_ALIVE] = "alive",           [GW_WORD_STARTED] = "started",
  [GW_WORD_FAILED] = "failed",         [GW_WORD_SERVING] = "serving",
  [GW_WORD_GIVEN_BACK] = "given-back", [GW_WORD_TAKE_OVER] = "take-over",
  [GW_WORD_CANCEL] = "cancel",         [GW_WORD_GIVE_BACK] = "give-back",
};

/* Never blocks. A message that is lost shows at the other end as silence. @text may be NULL. */
void
gw_channel_send (int fd, GwWord word, const char *text)
{
  g_autoptr (GString) message = g_string_new (NULL);

  g_string_printf (message, "%d %s ", GW_UPGRADE_VERSION, words[word]);
  if (text != NULL)
    gw_text_append (message, text, GW_TEXT_MAX);
  send (fd, message->str, message->len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static GwWord
parse_message (const char *message, char **text)
{
  g_auto (GStrv) parts = g_strsplit (message, " ", 3);

  if (g_strv_length (parts) < 3 || !g_str_equal (parts[0], G_STRINGIFY (GW_UPGRADE_VERSION)))
    return GW_WORD_NONE;

  for (GwWord word = GW_WORD_ALIVE; word < G_N_ELEMENTS (words); word++)
    if (g_str_equal (parts[1], words[word]))
      {
        if (text != NULL)
          *text = gw_text_clean (parts[2], GW_TEXT_MAX);
        return word;
      }

  return GW_WORD_NONE;
}

/* Turns a time on the monotonic clock into a timeout for poll(). */
int
gw_poll_timeout_until (gint64 deadline)
{
  GTimeSpan rest = deadline - g_get_monotonic_time ();

  return rest <= 0 ? 0 : (int) MIN (rest / G_TIME_SPAN_MILLISECOND + 1, G_MAXINT);
}

/* Waits for one message until @deadline, on the monotonic clock. @text may be NULL. */
GwWord
gw_channel_receive (int fd, gint64 deadline, char **text)
{
  struct pollfd request = { fd, POLLIN, 0 };
  char message[GW_TEXT_MAX + 64];

  if (TEMP_FAILURE_RETRY (poll (&request, 1, gw_poll_timeout_until (deadline))) <= 0)
    return GW_WORD_NONE;

  gssize length = recv (fd, message, sizeof message - 1, MSG_DONTWAIT);

  /* A peer that closes with a message of ours unread makes the next read fail, once, ahead of what
   * it had sent. */
  if (length < 0 && errno == ECONNRESET)
    length = recv (fd, message, sizeof message - 1, MSG_DONTWAIT);
  if (length <= 0)
    return GW_WORD_CLOSED;

  message[length] = '\0';
  return parse_message (message, text);
}

/* Passes over other messages. Returns @wanted, GW_WORD_CLOSED, or GW_WORD_NONE at @deadline. */
GwWord
gw_channel_wait_for (int fd, GwWord wanted, gint64 deadline)
{
  do
    {
      GwWord word = gw_channel_receive (fd, deadline, NULL);

      if (word == wanted || word == GW_WORD_CLOSED)
        return word;
    }
  while (g_get_monotonic_time () < deadline);

  return GW_WORD_NONE;
}
