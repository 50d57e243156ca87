/* SPDX-License-Identifier: MIT */

#include "soup/framing-private.h"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

/* However the input is split, a scan stops at the same places, and each follows a line. */
static void
check (gsize (*scan) (GwFraming *, const guint8 *, gsize), const guint8 *data, gsize size)
{
  GwFraming whole = { 0 };
  GwFraming bytewise = { 0 };

  for (gsize done = 0; done < size;)
    {
      gsize end = done + scan (&whole, data + done, size - done);

      g_assert_true (end > done && end <= size);
      g_assert_true (end == size || data[end - 1] == '\n');
      while (done < end)
        done += scan (&bytewise, data + done, 1);
      g_assert_cmpmem (&whole, sizeof whole, &bytewise, sizeof bytewise);
    }
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  check (gw_framing_scan_head, data, size);
  check (gw_framing_scan_chunks, data, size);
  return 0;
}
