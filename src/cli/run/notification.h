/* SPDX-License-Identifier: MIT */

/* The text of a notification, as sd_notify() sends it: lines of KEY=VALUE. */

#pragma once

#include <glib.h>

typedef struct
{
  GPtrArray *lines; /* (owned) (element-type utf8), none of them empty */
} GwNotification;

GwNotification gw_notification_parse (const char *text);
void gw_notification_clear (GwNotification *self);
char *gw_notification_to_string (const GwNotification *self);

gboolean gw_notification_has (const GwNotification *self, const char *line);
const char *gw_notification_get_text (const GwNotification *self, const char *prefix);
gint64 gw_notification_get_number (const GwNotification *self, const char *prefix, gint64 max);

void gw_notification_add (GwNotification *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
void gw_notification_remove (GwNotification *self, const char *prefix);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwNotification, gw_notification_clear)
