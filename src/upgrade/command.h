/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <sys/stat.h>

/* The command that this process was started by. It never changes, so any thread may read it. */
typedef struct
{
  char *executable;   /* (owned), with its symbolic links */
  char **arguments;   /* (owned) (nullable), with @error if not */
  char **environment; /* (owned) (nullable) */
  GError *error;      /* (owned) (nullable) */
  struct stat root;
} GwCommand;

GwCommand *gw_command_read (const struct stat *root);
void gw_command_free (GwCommand *self);
gboolean gw_command_check (const GwCommand *self, GError **error);
char *gw_command_read_directory_of (pid_t requester);
