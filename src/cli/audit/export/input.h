/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

/* The most that is held at once: a line of the export format, or an entry in JSON. */
constexpr int GW_INPUT_MAX_MIB = 32;

/* A window onto a file or pipe. A reader takes bytes by moving @next towards @end. */
typedef struct
{
  const char *next;
  const char *end;

  GInputStream *stream;
  char *buffer;
  gsize size;
} GwInput;

void gw_input_init (GwInput *self, int fd);
void gw_input_clear (GwInput *self);
gboolean gw_input_read_more (GwInput *self, GError **error);
gboolean gw_input_refuse (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);
gboolean gw_input_refuse_cut_off (GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwInput, gw_input_clear)
