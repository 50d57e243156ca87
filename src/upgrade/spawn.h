/* SPDX-License-Identifier: MIT */

#pragma once

#include "upgrade/command.h"

/* A successor's process, from its execution until it has exited or belongs to the manager. */
typedef struct
{
  pid_t pid;    /* or 0 */
  int channel;  /* to it, or -1 */
  pid_t middle; /* the process between it and us, or 0 */
  int pidfd;    /* the successor's, or -1 */
  int exit_fd;  /* readable once it has exited, or -1 */
} GwSpawn;

#define GW_SPAWN_INIT ((GwSpawn) { .channel = -1, .pidfd = -1, .exit_fd = -1 })

gboolean gw_spawn_start (GwSpawn *self,
                         const GwCommand *command,
                         const char *directory,
                         const GPtrArray *descriptors,
                         const GArray *pidfds,
                         GError **error);
char *gw_spawn_describe_exit (GwSpawn *self);
void gw_spawn_signal (GwSpawn *self, int signal_number);
void gw_spawn_pass_to_manager (GwSpawn *self);
void gw_spawn_clear (GwSpawn *self);
