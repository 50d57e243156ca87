/* SPDX-License-Identifier: MIT */

/* The command line. It goes through getopt_long(), as journalctl's does, because GOption takes
 * neither `-n10` nor `-b -1`. */

#include "options.h"

#include "commands.h"
#include "date.h"
#include "text.h"

#include <getopt.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage:\n"
    "  gracewell audit [OPTION...] [UNIT...]\n\n"
    "Show how each run of a service ended, from the journal.\n"
    "A UNIT may be a glob, and may leave out \".service\".\n\n"
    "Which runs:\n"
    "  -u, --unit=UNIT          Runs of this service, as if it were an argument\n"
    "  --user                   Your own user services, instead of the system's\n"
    "  --system                 The system's services; the default\n"
    "  --uid=USER               The user services of this user, or of \"all\"\n"
    "  -b, --boot[=BOOT]        Runs of this boot; -1 is the one before, or give an ID\n"
    "  -S, --since=DATE         Runs that ended at or after DATE\n"
    "  -U, --until=DATE         Runs that ended at or before DATE\n"
    "  -n, --lines[=N]          The last N runs (10)\n\n"
    "Which journal:\n"
    "  -D, --directory=DIR      The journal files in DIR\n"
    "  --file=FILE              This journal file, or glob; may be repeated\n"
    "  --namespace=NAME         The services that log to this namespace; +NAME or * adds the "
    "rest\n\n"
    "What to show:\n"
    "  -d, --detail             Each run in detail, with a timeline of its hooks\n"
    "  -I, --last               The last run that has ended or is stopping, in detail\n"
    "  --invocation=ID          The run whose ID begins so, in detail\n"
    "  -s, --summary            Verdicts, stop times and the slowest hooks by service\n"
    "  --json                   One JSON object a line\n"
    "  -r, --reverse            The newest run first\n"
    "  --check                  Exit 1 if a run was not clean, 2 if there is no telling\n"
    "  -q, --quiet              Print no runs; for use with --check\n"
    "  --no-pager               Accepted out of habit; there is no pager\n"
    "  -h, --help               Show this help\n"
    "  --version                Show the version\n";

enum
{
  OPTION_USER = 256,
  OPTION_SYSTEM,
  OPTION_UID,
  OPTION_FILE,
  OPTION_NAMESPACE,
  OPTION_INVOCATION,
  OPTION_JSON,
  OPTION_CHECK,
  OPTION_NO_PAGER,
  OPTION_VERSION,
};

static const char short_options[] = "-:u:b::S:U:n::D:dIsrqh";
static const struct option long_options[] = {
  { "unit", required_argument, NULL, 'u' },
  { "user", no_argument, NULL, OPTION_USER },
  { "system", no_argument, NULL, OPTION_SYSTEM },
  { "uid", required_argument, NULL, OPTION_UID },
  { "boot", optional_argument, NULL, 'b' },
  { "since", required_argument, NULL, 'S' },
  { "until", required_argument, NULL, 'U' },
  { "lines", optional_argument, NULL, 'n' },
  { "directory", required_argument, NULL, 'D' },
  { "file", required_argument, NULL, OPTION_FILE },
  { "namespace", required_argument, NULL, OPTION_NAMESPACE },
  { "detail", no_argument, NULL, 'd' },
  { "last", no_argument, NULL, 'I' },
  { "invocation", required_argument, NULL, OPTION_INVOCATION },
  { "summary", no_argument, NULL, 's' },
  { "json", no_argument, NULL, OPTION_JSON },
  { "reverse", no_argument, NULL, 'r' },
  { "check", no_argument, NULL, OPTION_CHECK },
  { "quiet", no_argument, NULL, 'q' },
  { "no-pager", no_argument, NULL, OPTION_NO_PAGER },
  { "help", no_argument, NULL, 'h' },
  { "version", no_argument, NULL, OPTION_VERSION },
  { NULL },
};

/* The uid until --uid gives one. */
#define UID_UNSET G_GINT64_CONSTANT (-2)
#define BOOT_PATTERN "^(all|[-+]?\\d{1,9}|([0-9a-f]{32}|[-0-9a-f]{36})([-+]\\d{1,9})?)$"

static gboolean
matches (const char *pattern, const char *text)
{
  return g_regex_match_simple (pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gboolean
refuse (const char *value, const char *problem)
{
  gw_complain ("'%.64s' %s", value, problem);
  return FALSE;
}

/* Takes the next word as the value of an option that can do without, if it looks like one. */
static char *
optional_value (char **argv, const char *pattern, const char *fallback)
{
  const char *value = optarg;

  if (value == NULL && argv[optind] != NULL && matches (pattern, argv[optind]))
    value = argv[optind++];
  return g_strstrip (g_ascii_strdown (value ?: fallback, -1));
}

static gboolean
add_unit (GwOptions *self, const char *value)
{
  g_autofree char *name = g_strstrip (g_strdup (value));

  if (*name == '\0' || strlen (name) > 255 || !matches ("^[][\\w:.@\\\\*?!^-]+$", name))
    return refuse (value, "is not the name of a unit");
  if (matches ("\\.(socket|target|device|(auto)?mount|swap|timer|path|slice|scope)$", name))
    return refuse (name, "is not a service, and only services have runs");

  if (matches ("\\.service$", name))
    *strrchr (name, '.') = '\0';

  /* A template has no runs but those of its instances, and the star of web.* is the suffix. */
  const char *suffix = g_str_has_suffix (name, "@")    ? "*.service"
                       : g_str_has_suffix (name, ".*") ? ""
                                                       : ".service";

  g_ptr_array_add (self->units, g_strconcat (name, suffix, NULL));
  return TRUE;
}

static gboolean
set_boot (GwOptions *self, char **argv)
{
  g_autofree char *value = optional_value (argv, BOOT_PATTERN, "0");
  gsize id_length = strlen (value) < 32 ? 0 : value[8] == '-' ? 36 : 32;
  g_autofree char *id = g_strndup (value, id_length);

  self->boot_id = SD_ID128_NULL;
  if (!matches (BOOT_PATTERN, value) ||
      (id_length > 0 && sd_id128_from_string (id, &self->boot_id) < 0))
    return refuse (value, "is not a boot: give an offset such as 0 or -1, a boot ID, or all");

  self->one_boot = !g_str_equal (value, "all");
  self->boot_offset = (int) g_ascii_strtoll (value + id_length, NULL, 10);
  return TRUE;
}

static gboolean
set_count (GwOptions *self, char **argv)
{
  g_autofree char *value = optional_value (argv, "^(all|[-+]?\\d+)$", "10");

  self->count = GW_NONE;
  return g_str_equal (value, "all") ||
         (*value != '+' &&
          g_ascii_string_to_signed (value, 10, 0, G_MAXINT32, &self->count, NULL)) ||
         refuse (value, "is not a number of runs, or all");
}

static gboolean
set_date (const char *option, gint64 *usec)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autoptr (GError) error = NULL;

  if (!gw_date_parse (optarg, now, usec, &error))
    gw_complain ("%s: %s", option, error->message);
  return error == NULL;
}

static gboolean
set_uid (GwOptions *self)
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
    return refuse (optarg, "is not a user: give a name, a UID, or all");
  return TRUE;
}

static gboolean
set_invocation (GwOptions *self)
{
  g_autoptr (GString) id = g_string_ascii_down (g_string_new (optarg));

  g_string_replace (id, "-", "", 0);
  g_string_replace (id, " ", "", 0);
  if (!matches ("^[0-9a-f]{4,32}$", id->str))
    return refuse (optarg, "is not an invocation ID: give its first 4 to 32 hexadecimal digits");

  g_free (self->invocation);
  self->invocation = g_strconcat (id->str, id->len < 32 ? "*" : "", NULL);
  return TRUE;
}

static gboolean
set_view (GwOptions *self, GwView view)
{
  if (self->view != GW_VIEW_LIST && self->view != view)
    return refuse ("--summary", "does not go with --detail, --last or --invocation");

  self->view = view;
  return TRUE;
}

/* getopt_long() would say this itself, but with whatever control characters the word has. */
static gboolean
refuse_option (int option, const char *word)
{
  const char letter[] = { '-', (char) optopt, '\0' };
  gboolean is_short = optopt != 0 && !g_str_has_prefix (word, "--");

  return refuse (is_short ? letter : word,
                 option == ':' ? "needs a value"
                               : "is not an option; 'gracewell audit --help' lists them");
}

static gboolean
set_option (GwOptions *self, int option, char **argv, int word)
{
  switch (option)
    {
    case 1:
    case 'u':
      return add_unit (self, optarg);
    case OPTION_USER:
      return self->user = TRUE;
    case OPTION_SYSTEM:
      self->user = FALSE;
      return TRUE;
    case OPTION_UID:
      return set_uid (self);
    case 'b':
      return set_boot (self, argv);
    case 'S':
      return set_date ("--since", &self->since);
    case 'U':
      return set_date ("--until", &self->until);
    case 'n':
      return set_count (self, argv);
    case 'D':
      self->directory = optarg;
      return TRUE;
    case OPTION_FILE:
      g_ptr_array_add (self->files, optarg);
      return TRUE;
    case OPTION_NAMESPACE:
      self->namespace = *optarg != '\0' ? optarg : NULL;
      return TRUE;
    case 'I':
      self->count = 1;
      self->only_stops = TRUE;
      return set_view (self, GW_VIEW_DETAIL);
    case 'd':
      return set_view (self, GW_VIEW_DETAIL);
    case OPTION_INVOCATION:
      return set_invocation (self) && set_view (self, GW_VIEW_DETAIL);
    case 's':
      return set_view (self, GW_VIEW_SUMMARY);
    case OPTION_JSON:
      return self->json = TRUE;
    case 'r':
      return self->reverse = TRUE;
    case OPTION_CHECK:
      return self->check = TRUE;
    case 'q':
      return self->quiet = TRUE;
    case OPTION_NO_PAGER:
      return TRUE;
    default:
      return refuse_option (option, argv[word]);
    }
}

static gboolean
finish (GwOptions *self, char **units)
{
  for (; *units != NULL; units++)
    if (!add_unit (self, *units))
      return FALSE;

  if (self->directory != NULL && self->files->len > 0)
    return refuse ("--directory", "does not go with --file");
  if (self->namespace != NULL && self->files->len > 0)
    return refuse ("--namespace", "does not go with --file");
  if (self->since > self->until)
    return refuse ("--since", "is later than --until");

  /* In a journal from elsewhere, the caller's UID means nothing. */
  if (self->uid == UID_UNSET)
    self->uid = gw_options_read_own_journal (self) ? getuid () : GW_NONE;
  return TRUE;
}

/* Returns whether to go on with the audit, and otherwise sets the exit @status. */
gboolean
gw_options_parse (GwOptions *self, int argc, char **argv, int *status)
{
  int option;

  *self = (GwOptions){ .files = g_ptr_array_new (),
                       .units = g_ptr_array_new_with_free_func (g_free),
                       .uid = UID_UNSET,
                       .until = G_MAXINT64,
                       .count = GW_NONE };
  *status = GW_EXIT_USAGE;

  for (int word = optind;
       (option = getopt_long (argc, argv, short_options, long_options, NULL)) != -1; word = optind)
    if (option == 'h' || option == OPTION_VERSION)
      {
        g_print ("%s", option == 'h' ? help : "gracewell " GW_VERSION "\n");
        *status = EXIT_SUCCESS;
        return FALSE;
      }
    else if (!set_option (self, option, argv, word))
      return FALSE;

  return finish (self, argv + optind);
}

void
gw_options_clear (GwOptions *self)
{
  g_clear_pointer (&self->files, g_ptr_array_unref);
  g_clear_pointer (&self->units, g_ptr_array_unref);
  g_clear_pointer (&self->invocation, g_free);
}
