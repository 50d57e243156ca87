/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

typedef struct _GwPollSet GwPollSet;

GwPollSet *gw_poll_set_new (GError **error);
void gw_poll_set_free (GwPollSet *self);
int gw_poll_set_get_fd (GwPollSet *self);
void gw_poll_set_watch (GwPollSet *self, const GPollFD *fds, int n_fds, int timeout_ms);
void gw_poll_set_make_readable (GwPollSet *self);
void gw_poll_set_discard_events (GwPollSet *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwPollSet, gw_poll_set_free)
