/* SPDX-License-Identifier: MIT */

/* The journal stream that the program writes its output to. */

#pragma once

#include "run/own-unit.h"

char *gw_journal_stream_make_header (GwOwnUnit *unit, const char *program_name);
int gw_journal_stream_open (const char *header);

char *gw_journal_stream_identify (int fd);
gboolean gw_journal_stream_is_managers (int fd);
