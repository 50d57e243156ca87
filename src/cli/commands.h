/* SPDX-License-Identifier: MIT */

#pragma once

/* The exit status for a command line that cannot be understood. */
constexpr int GW_EXIT_USAGE = 2;

/* Each command gets its own name as argv[0], with the locale set and the program's name set to
 * "gracewell COMMAND". `gracewell COMMAND --version` never reaches it. */
int gw_audit_main (int argc, char **argv);
int gw_check_main (int argc, char **argv);
int gw_run_main (int argc, char **argv);
int gw_upgrade_main (int argc, char **argv);
