/* SPDX-License-Identifier: MIT */

#include "base/text.h"
#include "upgrade/channel.h"

#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput (const uint8_t *data, size_t size);

/* Whatever the other end says, its text comes out as one clean line. */
int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  g_autofree char *text = NULL;
  int ends[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_SEQPACKET, 0, ends));
  send (ends[0], data, size, MSG_DONTWAIT);
  close (ends[0]);

  GwWord word = gw_channel_receive (ends[1], 0, &text);
  g_autofree char *clean = gw_text_clean (text, GW_TEXT_MAX);

  g_assert_true ((text != NULL) == (word > GW_WORD_NONE));
  g_assert_cmpstr (clean, ==, text);
  close (ends[1]);
  return 0;
}
