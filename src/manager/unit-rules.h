/* SPDX-License-Identifier: MIT */

/* Which settings of a unit lose a cleanup or a request. The library warns of the faults that these
 * rules find in its own unit, and `gracewell check` applies them to any unit. */

#pragma once

#include "manager/unit-settings.h"

/* What is known about the program, since the settings alone do not say what it needs. */
typedef enum
{
  /* It uses the library, or runs under `gracewell run`. */
  GW_TRAIT_LIBRARY = 1 << 0,
  /* It has children that it stops by itself, and needs until then. */
  GW_TRAIT_CHILDREN = 1 << 1,
  /* It has listeners and connections to pass to the next instance. */
  GW_TRAIT_SERVER = 1 << 2,
  /* It has enabled upgrades. */
  GW_TRAIT_UPGRADES = 1 << 3,
  /* The unit's main process is a script that started it without exec. */
  GW_TRAIT_BEHIND_SCRIPT = 1 << 4,
  /* `gracewell run` has a hook or a delay that must come before the program is signalled. */
  GW_TRAIT_WRAPPER_HOOKS = 1 << 5,
  /* It keeps descriptors of its own in the store. */
  GW_TRAIT_KEEPS_DESCRIPTORS = 1 << 6,
  /* The store has no room for something that it needs to put there. */
  GW_TRAIT_STORE_FULL = 1 << 7,
  /* It accepts TCP connections, with or without the library. Only `gracewell check` sets this. */
  GW_TRAIT_LISTENS = 1 << 8,
  /* The start limit has lately refused to start it. Only `gracewell check` sets this. */
  GW_TRAIT_START_REFUSED = 1 << 9,
  /* Every place in the store is taken, which may be just enough. Only `gracewell check` sets this. */
  GW_TRAIT_STORE_AT_LIMIT = 1 << 10,
  /* Its start script reads as if it were behind it, but leaves doubt. Only `gracewell check` sets
   * this. */
  GW_TRAIT_PERHAPS_BEHIND_SCRIPT = 1 << 11,
} GwTrait;

/* The words in a record's TRAITS field, such as "library server". */
char *gw_traits_to_string (GwTrait traits);
GwTrait gw_traits_from_string (const char *text);

typedef struct
{
  const char *rule;  /* such as "kill-mode"; each rule gives at most one finding */
  gboolean is_fault; /* or else a suggestion */
  char *problem;     /* one line of printable text: what is lost, why, and the line to change */
  char *drop_in;     /* (nullable): a unit file that mends it, where one can */
} GwFinding;

GwFinding *gw_finding_new (const char *rule,
                           gboolean is_fault,
                           const char *drop_in,
                           const char *problem_format,
                           ...) G_GNUC_PRINTF (4, 5);

/* Takes @finding, which may be NULL. */
void gw_findings_add (GPtrArray *findings, GwFinding *finding);

/* Returns an array of GwFinding, which frees them. */
GPtrArray *gw_unit_rules_check (const GwUnitSettings *settings, GwTrait traits);
