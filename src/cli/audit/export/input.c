/* SPDX-License-Identifier: MIT */

#include "audit/export/input.h"

#include "audit/export/export.h"

#include <gio/gunixinputstream.h>
#include <string.h>

constexpr int FIRST_SIZE = 128 * 1024;
constexpr int MAX_SIZE = GW_INPUT_MAX_MIB * 1024 * 1024;

void
gw_input_init (GwInput *self, int fd)
{
  self->stream = g_unix_input_stream_new (fd, FALSE);
  self->size = FIRST_SIZE;
  self->buffer = g_malloc (self->size);
  self->next = self->end = self->buffer;
}

void
gw_input_clear (GwInput *self)
{
  g_clear_object (&self->stream);
  g_clear_pointer (&self->buffer, g_free);
}

/* Moves the bytes that have not been taken to the front, and adds more. Returns FALSE on an error,
 * and also, without one, at the end of the input. */
gboolean
gw_input_read_more (GwInput *self, GError **error)
{
  gsize n_kept = self->end - self->next;
  gsize n_read = 0;

  if (n_kept == MAX_SIZE)
    return gw_input_refuse (error, "it is over the limit of %d MiB", GW_INPUT_MAX_MIB);

  memmove (self->buffer, self->next, n_kept);
  if (n_kept == self->size)
    {
      self->size *= 2;
      self->buffer = g_realloc (self->buffer, self->size);
    }

  gboolean ok = g_input_stream_read_all (self->stream, self->buffer + n_kept, self->size - n_kept,
                                         &n_read, NULL, error);

  self->next = self->buffer;
  self->end = self->buffer + n_kept + n_read;
  return ok && n_read > 0;
}

/* Sets @error unless it is set already. Always returns FALSE. */
gboolean
gw_input_refuse (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  if (error != NULL && *error == NULL)
    *error = g_error_new_valist (GW_EXPORT_ERROR, GW_EXPORT_ERROR_INVALID, format, arguments);
  va_end (arguments);
  return FALSE;
}

gboolean
gw_input_refuse_cut_off (GError **error)
{
  return gw_input_refuse (error, "the input is cut off in the middle of it");
}
