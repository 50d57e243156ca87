/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>

typedef struct
{
  const char *value;
  GracewellWork *work; /* the script's hold, or else its hook's run */
  GracewellWork *hold;
  GError *error;
  gboolean failed;
} Script;

typedef struct
{
  const char *name;
  void (*func) (Script *script);
} Action;

extern GracewellLifecycle *lifecycle;
extern const Action process_actions[];
extern const Action upgrade_actions[];

int number (const Script *script);
void hang (Script *script);

int parse_enum (GType type, const char *nick);
GTimeSpan parse_span (const char *text);

char *expand (const char *text);
gboolean act (char **actions, GracewellWork *work, GError **error);
