"""totals.py STATUS LOG...: adds up the TAP results in Meson's logs, and exits 1 unless all is well.

STATUS is 1 if a step has already failed. Under CI, a skipped test is a failure. Each failure is
repeated above the totals, since the end of a long log is often all that a CI service shows.
"""

import json
import os
import re
import sys
from pathlib import Path

# A result, with the comments that follow it.
RESULT = re.compile(r"^(?:not )?ok\b.*(?:\n#.*)*", re.M)

LINES_SHOWN = 40
COLUMNS_SHOWN = 400


def show(lines):
    for line in lines[-LINES_SHOWN:]:
        print(f"  {line[:COLUMNS_SHOWN]}")


passed = skipped = 0
failures = []
for log in map(Path, sys.argv[2:]):
    for program in map(json.loads, log.read_text().splitlines()):
        place = f"{log.parents[1].name}, {program['name']}"
        results = [text.splitlines() for text in RESULT.findall(program.get("stdout", ""))]
        skips = [lines for lines in results if "# SKIP" in lines[0].upper()]
        faults = [lines for lines in results if lines[0].startswith("not")]
        for lines in skips:
            print(f"Skipped in {place}: {lines[0]}")
        passed += len(results) - len(skips) - len(faults)
        skipped += len(skips) or program["result"] == "SKIP"

        if not faults and program["result"] not in ("OK", "SKIP"):
            output = program.get("stdout", "") + program.get("stderr", "")
            faults = [[program["result"], *output.splitlines()]]
        for result, *details in faults:
            failures.append(f"Failed in {place}: {result}")
            print(failures[-1])
            show(details)

if len(failures) > 1:
    print(*failures, sep="\n")
failed = len(failures)
if os.environ.get("CI"):
    failed, skipped = failed + skipped, 0
failed = failed or int(sys.argv[1])
print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
sys.exit(failed > 0)
