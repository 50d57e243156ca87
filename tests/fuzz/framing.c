/* SPDX-License-Identifier: MIT */

#include "soup/framing.h"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

/* However the input is split, the head ends at the same place. */
static void
check_head (const guint8 *data, gsize size)
{
  gsize whole = gw_framing_find_head_end (data, size, 0);
  gsize bytewise = 0;

  for (gsize length = 1; length <= size && bytewise == 0; length++)
    bytewise = gw_framing_find_head_end (data, length, length - 1);
  g_assert_cmpuint (whole, ==, bytewise);

  g_autofree guint8 *head = g_memdup2 (data, whole);

  if (whole > 0)
    gw_framing_get_unprompted_body_length (head, whole);
}

/* Returns what libsoup would get of @data, if it came in pieces of @step bytes. */
static GByteArray *
copy_chunks (GwChunks *chunks, const guint8 *data, gsize size, gsize step, gsize *used)
{
  GByteArray *output = g_byte_array_set_size (g_byte_array_new (), size);
  gsize total = 0;

  for (*used = 0;
       *used < size && chunks->part != GW_CHUNKS_ENDED && chunks->part != GW_CHUNKS_MALFORMED;)
    {
      gsize length;

      *used += gw_chunks_copy (chunks, data + *used, MIN (step, size - *used), output->data + total,
                               &length);
      total += length;
    }

  return g_byte_array_set_size (output, total);
}

/* However the input is split, libsoup gets the same bytes, and those are in the strict form. */
static void
check_chunks (const guint8 *data, gsize size)
{
  GwChunks chunks[3] = {};
  gsize used[3];
  g_autoptr (GByteArray) whole = copy_chunks (&chunks[0], data, size, size, &used[0]);
  g_autoptr (GByteArray) bytewise = copy_chunks (&chunks[1], data, size, 1, &used[1]);
  g_autoptr (GByteArray) again = copy_chunks (&chunks[2], whole->data, whole->len, size, &used[2]);

  g_assert_cmpuint (used[0], ==, used[1]);
  g_assert_cmpint (chunks[0].part, ==, chunks[1].part);
  g_assert_cmpmem (whole->data, whole->len, bytewise->data, bytewise->len);
  g_assert_cmpmem (whole->data, whole->len, again->data, again->len);
  g_assert_true ((chunks[0].part == GW_CHUNKS_ENDED) == (chunks[2].part == GW_CHUNKS_ENDED));
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  check_head (data, size);
  check_chunks (data, size);
  return 0;
}
