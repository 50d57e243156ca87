/* SPDX-License-Identifier: MIT */

/* The command line. It goes through getopt_long(), as journalctl's does, because GOption takes
 * neither `-n10` nor `-b -1`. */

#include "audit/options.h"

#include "audit/date.h"
#include "audit/runs/verdict.h"
#include "audit/text.h"
#include "commands.h"

#include <getopt.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage:\n"
    "  gracewell audit [OPTION...] [UNIT...]\n\n"
    "Show how each run of a service, scope or mount ended, from the journal.\n"
    "A UNIT may be a glob, and may leave out \".service\".\n\n"
    "Which runs:\n"
    "  -u, --unit=UNIT          Runs of this unit, as if it were an argument\n"
    "  --user                   Your own user units, instead of the system's\n"
    "  --user-unit=UNIT         The same as --user UNIT\n"
    "  --system                 The system's units; the default\n"
    "  --uid=USER               The user units of this user, or of \"all\"\n"
    "  -b, --boot[=BOOT]        Runs of this boot; -1 is the one before, or an ID\n"
    "  -S, --since=DATE         Runs that ended at or after DATE\n"
    "  -U, --until=DATE         Runs that ended at or before DATE\n"
    "  -n, --lines[=[+]N]       The last N runs (10); with +, the first\n"
    "  --failed                 Only the runs that fail --check\n"
    "  --verdict=VERDICT,...    Only runs with one of these verdicts\n\n"
    "Which journal:\n"
    "  -D, --directory=DIR      The journal files in DIR\n"
    "  --file=FILE              A journal file, or what 'journalctl -o export' or\n"
    "                           '-o json' wrote; a glob, or - for standard input\n"
    "  --namespace=NAME         Only the services that log to this namespace\n\n"
    "What to show:\n"
    "  -d, --detail             Each run in detail, with a timeline of its hooks\n"
    "  -I, --last               The last run that has ended or is in trouble, in\n"
    "                           detail and with its last log lines\n"
    "  --invocation=ID          The same of the run whose ID begins so; or, for a\n"
    "                           UNIT, 0 for its latest and -1 for the one before\n"
    "  --list-invocations       A row for each run; the default\n"
    "  -s, --summary            Verdicts, stop times and the slowest hooks by unit\n"
    "  --shutdown               What the last shutdown, or that of -b, waited for\n"
    "  --prometheus             Metrics for the node exporter's textfile collector\n"
    "  --json                   One JSON object a line\n"
    "  -o, --output=FORMAT      short (the table), verbose (--detail) or json\n"
    "  --utc                    Show times in UTC\n"
    "  -r, --reverse            The newest run first\n"
    "  -f, --follow             Go on, and show each run as it ends\n"
    "  --check                  Exit 1 if a run was not clean, 2 if there is no telling\n"
    "  -q, --quiet              Print no runs; for use with --check\n"
    "  --no-pager               Accepted out of habit; there is no pager\n"
    "  -h, --help               Show this help\n"
    "  --version                Show the version\n";

enum
{
  OPTION_ARGUMENT = 1,
  OPTION_USER = 256,
  OPTION_USER_UNIT,
  OPTION_SYSTEM,
  OPTION_UID,
  OPTION_FAILED,
  OPTION_VERDICT,
  OPTION_FILE,
  OPTION_NAMESPACE,
  OPTION_INVOCATION,
  OPTION_SHUTDOWN,
  OPTION_PROMETHEUS,
  OPTION_JSON,
  OPTION_UTC,
  OPTION_CHECK,
  OPTION_NO_EFFECT,
  OPTION_VERSION,
};

static const char short_options[] = "-:u:b::S:U:n::D:dIso:rfqh";
static const struct option long_options[] = {
  { "unit", required_argument, NULL, 'u' },
  { "user", no_argument, NULL, OPTION_USER },
  { "user-unit", required_argument, NULL, OPTION_USER_UNIT },
  { "system", no_argument, NULL, OPTION_SYSTEM },
  { "uid", required_argument, NULL, OPTION_UID },
  { "boot", optional_argument, NULL, 'b' },
  { "since", required_argument, NULL, 'S' },
  { "until", required_argument, NULL, 'U' },
  { "lines", optional_argument, NULL, 'n' },
  { "failed", no_argument, NULL, OPTION_FAILED },
  { "verdict", required_argument, NULL, OPTION_VERDICT },
  { "directory", required_argument, NULL, 'D' },
  { "file", required_argument, NULL, OPTION_FILE },
  { "namespace", required_argument, NULL, OPTION_NAMESPACE },
  { "detail", no_argument, NULL, 'd' },
  { "last", no_argument, NULL, 'I' },
  { "invocation", required_argument, NULL, OPTION_INVOCATION },
  { "list-invocations", no_argument, NULL, OPTION_NO_EFFECT },
  { "summary", no_argument, NULL, 's' },
  { "shutdown", no_argument, NULL, OPTION_SHUTDOWN },
  { "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
  { "json", no_argument, NULL, OPTION_JSON },
  { "output", required_argument, NULL, 'o' },
  { "utc", no_argument, NULL, OPTION_UTC },
  { "reverse", no_argument, NULL, 'r' },
  { "follow", no_argument, NULL, 'f' },
  { "check", no_argument, NULL, OPTION_CHECK },
  { "quiet", no_argument, NULL, 'q' },
  { "no-pager", no_argument, NULL, OPTION_NO_EFFECT },
  { "help", no_argument, NULL, 'h' },
  { "version", no_argument, NULL, OPTION_VERSION },
  { NULL },
};

/* The uid until --uid gives one. */
constexpr gint64 UID_UNSET = -2;
#define BOOT_PATTERN "^(all|[-+]?\\d{1,9}|([0-9a-f]{32}|[-0-9a-f]{36})([-+]\\d{1,9})?)$"

static gboolean
text_matches (const char *pattern, const char *text)
{
  return g_regex_match_simple (pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gboolean
refuse_value (const char *value, const char *problem)
{
  gw_complain ("'%.64s' %s", value, problem);
  return FALSE;
}

static gboolean
refuse_pair (const char *one, const char *other)
{
  gw_complain ("%s does not go with %s", one, other);
  return FALSE;
}

static char *
value_normalize (const char *value)
{
  return g_strstrip (g_ascii_strdown (value, -1));
}

/* Takes the next word as the value of an option that can do without, if it looks like one. */
static char *
take_optional_value (char **argv, const char *pattern, const char *fallback)
{
  if (optarg != NULL)
    return value_normalize (optarg);
  if (argv[optind] != NULL && text_matches (pattern, argv[optind]))
    return value_normalize (argv[optind++]);
  return g_strdup (fallback);
}

/* Returns the name that the manager gives to the mount at @path. */
static char *
path_to_mount_unit (const char *path)
{
  g_autofree char *canonical = g_canonicalize_filename (path, "/");
  const char *relative = canonical + strspn (canonical, "/");
  GString *name = g_string_new (*relative == '\0' ? "-" : "");

  for (const char *next = relative; *next != '\0'; next++)
    if (*next == '/')
      g_string_append_c (name, '-');
    else if (g_ascii_isalnum (*next) || *next == ':' || *next == '_' ||
             (*next == '.' && next > relative))
      g_string_append_c (name, *next);
    else
      g_string_append_printf (name, "\\x%02x", (guchar) *next);
  g_string_append (name, ".mount");
  return g_string_free (name, FALSE);
}

/* A template has no runs but those of its instances, and the star of web.* is the suffix. */
static char *
name_to_glob (const char *name)
{
  g_autofree char *stem = g_strdup (name);
  g_autofree char *suffix = g_strdup (".service");

  if (text_matches ("\\.(service|scope|mount|swap|\\*)$", name))
    {
      g_free (suffix);
      suffix = g_ascii_strdown (strrchr (name, '.'), -1);
      *strrchr (stem, '.') = '\0';
    }
  return g_strconcat (stem, g_str_has_suffix (stem, "@") ? "*" : "", suffix, NULL);
}

static gboolean
options_add_unit (GwOptions *self, const char *value)
{
  g_autofree char *name = g_strstrip (g_strdup (value));

  if (*name == '/')
    {
      g_ptr_array_add (self->selection.units, path_to_mount_unit (name));
      return TRUE;
    }
  if (*name == '\0' || strlen (name) > 255 || !text_matches ("^[][\\w:.@\\\\*?!^-]+$", name))
    return refuse_value (value, "is not the name of a unit");
  if (text_matches ("\\.(socket|target|device|automount|timer|path|slice)$", name))
    return refuse_value (name, "is not a service, scope, mount or swap, and only those have runs");

  g_ptr_array_add (self->selection.units, name_to_glob (name));
  return TRUE;
}

static gboolean
options_set_boot (GwOptions *self, char **argv)
{
  g_autofree char *value = take_optional_value (argv, BOOT_PATTERN, "0");
  gsize id_length = 0;

  if (strlen (value) >= 32)
    id_length = value[8] == '-' ? 36 : 32;

  g_autofree char *id = g_strndup (value, id_length);

  self->boot_id = SD_ID128_NULL;
  if (!text_matches (BOOT_PATTERN, value) ||
      (id_length > 0 && sd_id128_from_string (id, &self->boot_id) < 0))
    return refuse_value (value, "is not a boot: give an offset such as 0 or -1, a boot ID, or all");

  self->one_boot = !g_str_equal (value, "all");
  self->boot_offset = (int) g_ascii_strtoll (value + id_length, NULL, 10);
  return TRUE;
}

static gboolean
selection_set_count (GwSelection *self, char **argv)
{
  g_autofree char *value = take_optional_value (argv, "^(all|[-+]?\\d+)$", "10");

  self->count = GW_NONE;
  self->from_start = *value == '+' || g_str_equal (value, "all");
  if (g_str_equal (value, "all") ||
      g_ascii_string_to_signed (value, 10, 0, G_MAXINT32, &self->count, NULL))
    return TRUE;
  return refuse_value (value, "is not a number of runs, or all");
}

static gboolean
parse_date (const char *option, gint64 *usec)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autoptr (GError) error = NULL;

  if (!gw_date_parse (optarg, now, usec, &error))
    gw_complain ("%s: %s", option, error->message);
  return error == NULL;
}

static gboolean
selection_set_uid (GwSelection *self)
{
  const struct passwd *account;

  self->user = TRUE;
  if (g_ascii_strcasecmp (g_strstrip (optarg), "all") == 0)
    self->uid = GW_NONE;
  else if (g_ascii_string_to_signed (optarg, 10, 0, G_MAXUINT32, &self->uid, NULL))
    return TRUE;
  else if ((account = getpwnam (optarg)) != NULL)
    self->uid = account->pw_uid;
  else
    return refuse_value (optarg, "is not a user: give a name, a UID, or all");
  return TRUE;
}

static gboolean
selection_add_verdict (GwSelection *self, const char *name)
{
  g_autoptr (GString) problem = g_string_new ("is not a verdict; those are");

  for (GwVerdict verdict = 0; verdict < GW_N_VERDICTS; verdict++)
    {
      g_string_append_printf (problem, " %s", gw_verdict_names[verdict]);
      if (g_str_equal (name, gw_verdict_names[verdict]))
        {
          self->verdicts |= 1U << verdict;
          return TRUE;
        }
    }
  return refuse_value (name, problem->str);
}

static gboolean
selection_add_verdicts (GwSelection *self)
{
  g_autofree char *value = value_normalize (optarg);
  g_auto (GStrv) names = g_strsplit_set (value, ", ", 0);

  for (char **name = names; *name != NULL; name++)
    if (**name != '\0' && !selection_add_verdict (self, *name))
      return FALSE;
  return self->verdicts != 0 || selection_add_verdict (self, value);
}

/* Four digits or more, with no sign, are the start of an ID. */
static gboolean
selection_set_invocation (GwSelection *self)
{
  g_autofree char *value = value_normalize (optarg);
  g_autoptr (GString) id = g_string_new (value);

  g_clear_pointer (&self->invocation, g_free);
  self->by_offset = text_matches ("^([-+]\\d{1,9}|\\d{1,3})$", value);
  if (self->by_offset)
    {
      self->offset = (int) g_ascii_strtoll (value, NULL, 10);
      return TRUE;
    }

  g_string_replace (id, "-", "", 0);
  g_string_replace (id, " ", "", 0);
  if (!text_matches ("^[0-9a-f]{4,32}$", id->str))
    return refuse_value (
        optarg, "is not an invocation: give at least 4 digits of its ID, or an offset such as -1");

  self->invocation = g_strconcat (id->str, id->len < 32 ? "*" : "", NULL);
  return TRUE;
}

static gboolean
options_set_view (GwOptions *self, GwView view, const char *option)
{
  if (self->view != GW_VIEW_LIST && self->view != view)
    return refuse_pair (option, self->view_option);

  self->view = view;
  self->view_option = option;
  return TRUE;
}

static gboolean
options_set_output (GwOptions *self)
{
  g_autofree char *value = value_normalize (optarg);

  self->json = g_str_equal (value, "json");
  if (g_str_equal (value, "verbose"))
    return options_set_view (self, GW_VIEW_DETAIL, "--output=verbose");
  if (self->json || g_str_equal (value, "short"))
    return TRUE;
  return refuse_value (value, "is not a format: give short, verbose or json");
}

/* As for journalctl, "+NAME" is that namespace and the default one, and "*" is all of them. */
static void
options_set_namespace (GwOptions *self, const char *value)
{
  self->source.namespace = NULL;
  self->selection.only_namespace = FALSE;
  if (*value == '\0' || g_str_equal (value, "*"))
    return;

  self->source.namespace = value + strspn (value, "+");
  self->selection.only_namespace = *value != '+';
}

static void
source_add_file (GwSource *self, const char *pattern)
{
  guint count = self->files != NULL ? g_strv_length (self->files) : 0;

  self->files = g_renew (char *, self->files, count + 2);
  self->files[count] = g_strdup (pattern);
  self->files[count + 1] = NULL;
}

/* getopt_long() would say this itself, but with whatever control characters the word has. */
static gboolean
refuse_option (int option, const char *word)
{
  const char letter[] = { '-', (char) optopt, '\0' };

  if (optopt != 0 && !g_str_has_prefix (word, "--"))
    word = letter;
  if (option == ':')
    return refuse_value (word, "needs a value");
  return refuse_value (word, "is not an option; 'gracewell audit --help' lists them");
}

/* Returns where an option that takes no value is noted, or NULL for any other. */
static gboolean *
options_find_flag (GwOptions *self, int option)
{
  switch (option)
    {
    case OPTION_USER:
      return &self->selection.user;
    case OPTION_FAILED:
      return &self->selection.only_faulty;
    case OPTION_JSON:
      return &self->json;
    case OPTION_UTC:
      return &self->utc;
    case 'r':
      return &self->reverse;
    case 'f':
      return &self->follow;
    case OPTION_CHECK:
      return &self->check;
    case 'q':
      return &self->quiet;
    default:
      return NULL;
    }
}

static gboolean
options_set (GwOptions *self, int option, char **argv, int word)
{
  GwSelection *selection = &self->selection;

  switch (option)
    {
    case OPTION_ARGUMENT:
    case 'u':
      return options_add_unit (self, optarg);
    case OPTION_USER_UNIT:
      selection->user = TRUE;
      return options_add_unit (self, optarg);
    case OPTION_SYSTEM:
      selection->user = FALSE;
      return TRUE;
    case OPTION_UID:
      return selection_set_uid (selection);
    case 'b':
      return options_set_boot (self, argv);
    case 'S':
      return parse_date ("--since", &selection->since);
    case 'U':
      return parse_date ("--until", &selection->until);
    case 'n':
      return selection_set_count (selection, argv);
    case OPTION_VERDICT:
      return selection_add_verdicts (selection);
    case 'D':
      self->source.directory = optarg;
      return TRUE;
    case OPTION_FILE:
      source_add_file (&self->source, optarg);
      return TRUE;
    case OPTION_NAMESPACE:
      options_set_namespace (self, optarg);
      return TRUE;
    case 'I':
      selection->count = 1;
      selection->only_stops = selection->with_log_lines = TRUE;
      return options_set_view (self, GW_VIEW_DETAIL, "--last");
    case 'd':
      return options_set_view (self, GW_VIEW_DETAIL, "--detail");
    case OPTION_INVOCATION:
      selection->with_log_lines = TRUE;
      return selection_set_invocation (selection) &&
             options_set_view (self, GW_VIEW_DETAIL, "--invocation");
    case 's':
      return options_set_view (self, GW_VIEW_SUMMARY, "--summary");
    case OPTION_SHUTDOWN:
      return options_set_view (self, GW_VIEW_SHUTDOWN, "--shutdown");
    case OPTION_PROMETHEUS:
      return options_set_view (self, GW_VIEW_PROMETHEUS, "--prometheus");
    case 'o':
      return options_set_output (self);
    case OPTION_NO_EFFECT:
      return TRUE;
    default:
      return refuse_option (option, argv[word]);
    }
}

static gboolean
selection_is_everything (const GwSelection *self)
{
  return self->units->len == 0 && !self->user && self->since == 0 && self->until == G_MAXINT64 &&
         self->count == GW_NONE && !self->only_faulty && self->verdicts == 0;
}

static gboolean
options_check_follow (const GwOptions *self)
{
  if (self->view != GW_VIEW_LIST &&
      (self->view != GW_VIEW_DETAIL || self->selection.with_log_lines))
    return refuse_pair ("--follow", self->view_option);
  if (self->check || self->quiet || self->reverse || self->selection.until < G_MAXINT64)
    return refuse_pair ("--follow", "--check, --quiet, --reverse or --until");
  if (self->source.files != NULL)
    return refuse_pair ("--follow", "--file; -D follows the journal files in a folder");
  return TRUE;
}

static gboolean
options_check (const GwOptions *self)
{
  const GwSelection *selection = &self->selection;

  if (self->source.files != NULL && self->source.directory != NULL)
    return refuse_pair ("--directory", "--file");
  if (self->source.files != NULL && self->source.namespace != NULL)
    return refuse_pair ("--namespace", "--file");
  if (selection->since > selection->until)
    return refuse_value ("--since", "is later than --until");
  if (selection->by_offset && selection->units->len == 0)
    return refuse_value ("--invocation", "needs a unit when it is given an offset");
  if (self->view == GW_VIEW_PROMETHEUS && self->json)
    return refuse_pair ("--prometheus", "--json");
  if (self->view == GW_VIEW_SHUTDOWN && !selection_is_everything (selection))
    return refuse_pair ("--shutdown", "options that choose runs; -b chooses the boot");
  return !self->follow || options_check_follow (self);
}

static gboolean
options_finish (GwOptions *self, char **units)
{
  GwSelection *selection = &self->selection;

  for (; *units != NULL; units++)
    if (!options_add_unit (self, *units))
      return FALSE;
  if (!options_check (self))
    return FALSE;

  /* In a journal from elsewhere, the caller's UID means nothing. */
  if (selection->uid == UID_UNSET)
    selection->uid = gw_source_is_own_journal (&self->source) ? getuid () : GW_NONE;

  if (self->json || self->quiet)
    selection->with_log_lines = FALSE;
  return TRUE;
}

/* Returns whether to go on with the audit, and otherwise sets the exit @status. */
gboolean
gw_options_parse (GwOptions *self, int argc, char **argv, int *status)
{
  int option;

  *self = (GwOptions){ .selection = { .units = g_ptr_array_new_with_free_func (g_free),
                                      .uid = UID_UNSET,
                                      .until = G_MAXINT64,
                                      .count = GW_NONE } };
  *status = GW_EXIT_USAGE;

  for (int word = optind;
       (option = getopt_long (argc, argv, short_options, long_options, NULL)) != -1; word = optind)
    if (option == 'h' || option == OPTION_VERSION)
      {
        g_print ("%s", option == 'h' ? help : "gracewell " GW_VERSION "\n");
        *status = EXIT_SUCCESS;
        return FALSE;
      }
    else if (options_find_flag (self, option) != NULL)
      *options_find_flag (self, option) = TRUE;
    else if (!options_set (self, option, argv, word))
      return FALSE;

  return options_finish (self, argv + optind);
}

void
gw_options_clear (GwOptions *self)
{
  g_clear_pointer (&self->source.files, g_strfreev);
  g_clear_pointer (&self->selection.units, g_ptr_array_unref);
  g_clear_pointer (&self->selection.invocation, g_free);
}

/* Returns the one user whose units are wanted, or GW_NONE. */
gint64
gw_options_get_only_user (const GwOptions *self)
{
  return self->selection.user ? self->selection.uid : GW_NONE;
}
