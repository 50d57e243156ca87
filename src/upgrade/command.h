/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <sys/stat.h>

/* What the process was given at its start, and the program may go on to change. */
typedef struct
{
  struct stat root;
  int umask; /* or -1 if it is unknown */
} GwStartState;

/* The command that this process was started by. It never changes, so any thread may read it. */
typedef struct
{
  char *executable;   /* (owned), with its symbolic links */
  char **arguments;   /* (owned) (nullable), with @error if not */
  char **environment; /* (owned) (nullable) */
  GError *error;      /* (owned) (nullable) */
  GwStartState start_state;
} GwCommand;

GwStartState gw_start_state_read (void);

GwCommand *gw_command_read (const GwStartState *start_state);
void gw_command_free (GwCommand *self);
gboolean gw_command_check (const GwCommand *self, GError **error);
char *gw_command_read_directory_of (pid_t requester);
