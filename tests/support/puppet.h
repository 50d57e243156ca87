/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>

extern GracewellLifecycle *lifecycle;

int parse_enum (GType type, const char *nick);
GTimeSpan parse_span (const char *text);

char *expand (const char *text);
gboolean act (char **actions, GracewellWork *work, GError **error);
