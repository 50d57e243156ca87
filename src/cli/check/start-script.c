/* SPDX-License-Identifier: MIT */

/* Tells from the text of a start script whether the shell will stay between the manager and the
 * program. This is a few patterns and no parser. An "exec" or a "trap" that they cannot explain away
 * clears the script. */

#include "check/start-script.h"

#include "manager/unit-commands.h"

#include <glib/gstdio.h>

constexpr int MAX_SCRIPT_SIZE = 256 * 1024;

#define SHEBANG "\\A#!.*\\b(" GW_SHELLS ")\\b"
#define COMMENT_OR_CONTINUATION "(?<!\\S)#.*|\\\\\\n"
#define QUOTED "\"[^\"\\n]*\"|'[^'\\n]*'"

/* The rest of a command, and the "|" that ends it. */
#define UP_TO_PIPE "(?:>&|" QUOTED "|[^|;&\\n\"'`(])*+\\|(?!\\|)"
#define REDIRECTION "[0-9&]*[<>]+&?[ \\t]*(?:>\\(.*\\)|" QUOTED "|[^\\s;&|])++"

/* Neither replaces the shell: one only redirects, and the other runs in a subshell. */
#define EXEC_OF_NOTHING "\\bexec(?:[ \\t]*" REDIRECTION ")++(?=[ \\t]*(?:$|[;&|]))"
#define EXEC_IN_PIPELINE "\\bexec\\b(?=" UP_TO_PIPE ")"

#define EXIT_TRAP_END "(?:[ \\t]+(?:EXIT|ERR|0))++(?=[ \\t]*(?:$|;))"
#define EXIT_TRAP "\\btrap[ \\t]+(?:" QUOTED "|\\w+)" EXIT_TRAP_END
#define EXIT_TRAP_OF_RM "\\btrap[ \\t]+([\"'])rm [^;&\\n]*\\1" EXIT_TRAP_END

#define SOURCING "(?:^|[;&|]|\\bthen)[ \\t]*(?:\\.|source)[ \\t]"
#define FINAL_LOOP "\\bdone\\b.*\\s*\\z"
#define FINAL_PIPELINE "(?:^|[;&])" UP_TO_PIPE "[^;\\n]*\\s*\\z"

static gboolean
text_matches (const char *text, const char *pattern)
{
  return g_regex_match_simple (pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

static char *
text_dup_without (const char *text, const char *pattern)
{
  g_autoptr (GRegex) regex = g_regex_new (pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);

  return g_regex_replace_literal (regex, text, -1, 0, " ", 0, NULL) ?: g_strdup (text);
}

/* A file that is sourced may have the exec or the trap, an exit trap may stop the program, and a
 * script that ends in a loop may be the program itself. */
static gboolean
code_leaves_doubt (const char *code)
{
  g_autofree char *rest = text_dup_without (code, EXIT_TRAP_OF_RM);

  return text_matches (rest, SOURCING "|" EXIT_TRAP "|" FINAL_LOOP);
}

static GwTrait
code_find_trait (const char *code)
{
  g_autofree char *rest =
      text_dup_without (code, EXEC_OF_NOTHING "|" EXEC_IN_PIPELINE "|" EXIT_TRAP);

  if (text_matches (rest, "\\b(exec|trap)\\b") ||
      (text_matches (code, EXIT_TRAP) && text_matches (code, "\\bp?kill")))
    return 0;
  return code_leaves_doubt (code) ? GW_TRAIT_PERHAPS_BEHIND_SCRIPT : GW_TRAIT_BEHIND_SCRIPT;
}

static GwStartScript
script_judge (const char *text)
{
  g_autofree char *code = text_dup_without (text, COMMENT_OR_CONTINUATION);

  return (GwStartScript){ code_find_trait (code), text_matches (code, EXIT_TRAP) };
}

/* Some shells exec the last command of -c by themselves, unless it is a pipeline or a trap is set. */
static GwStartScript
script_judge_inline (const char *text)
{
  GwStartScript script = script_judge (text);

  if (script.trait != 0 && !script.traps_exit && !text_matches (text, FINAL_PIPELINE))
    script.trait = GW_TRAIT_PERHAPS_BEHIND_SCRIPT;
  return script;
}

static char *
script_load (const char *path)
{
  char *text = NULL;
  GStatBuf file;

  if (g_path_is_absolute (path) && g_stat (path, &file) == 0 && S_ISREG (file.st_mode) &&
      file.st_size <= MAX_SCRIPT_SIZE && g_file_get_contents (path, &text, NULL, NULL))
    return text;
  return NULL;
}

/* Finds nothing if ExecStart= runs no shell, or if the script cannot be read. */
GwStartScript
gw_start_script_read (const GwUnitSettings *unit)
{
  if (unit->exec_start->len == 0)
    return (GwStartScript){};

  char **words = gw_command_skip_launchers (unit->exec_start->pdata[0]);
  gboolean is_text;
  const char *operand = gw_command_get_shell_operand (words, &is_text);

  if (operand != NULL && is_text)
    return script_judge_inline (operand);

  g_autofree char *text = script_load (operand ?: words[0]);

  if (text == NULL || (operand == NULL && !text_matches (text, SHEBANG)))
    return (GwStartScript){};
  return script_judge (text);
}
