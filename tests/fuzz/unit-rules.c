/* SPDX-License-Identifier: MIT */

/* The input is an ExecStart= line, an ExecStop= line or the text of its shell, and a record's
 * traits. Every finding must be printable. */

#include "manager/unit-rules.h"

#include "base/text.h"

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_autoptr (GwUnitSettings) unit = gw_unit_settings_new ("fuzz.service");

  if (text == NULL || *text == '\0')
    return 0;

  unit->kill_mode = size % (GW_KILL_MODE_NONE + 1);
  g_ptr_array_add (unit->exec_start, g_strsplit (text, " ", -1));
  if (size % 3 == 0)
    g_ptr_array_add (unit->exec_stop,
                     g_strdupv ((char **) (const char *[]){ "sh", "-c", text, NULL }));
  else
    g_ptr_array_add (unit->exec_stop, g_strsplit (text, " ", -1));

  g_autoptr (GPtrArray) findings = gw_unit_rules_check (unit, gw_traits_from_string (text));

  for (guint i = 0; i < findings->len; i++)
    {
      const GwFinding *finding = findings->pdata[i];
      g_autofree char *cleaned = gw_text_clean (finding->problem, GW_TEXT_MAX);

      g_assert_cmpstr (finding->problem, ==, cleaned);
    }
  return 0;
}
