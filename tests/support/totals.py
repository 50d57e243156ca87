"""totals.py STATUS LOG...: adds up the TAP results in Meson's logs, and exits 1 unless all is well.

STATUS is 1 if a step has already failed. Under CI, a skipped test is a failure.
"""

import json
import os
import re
import sys
from pathlib import Path

passed = failed = skipped = 0
for log in sys.argv[2:]:
    for program in map(json.loads, Path(log).read_text().splitlines()):
        results = re.findall(r"^(?:not )?ok\b.*", program.get("stdout", ""), re.M)
        skips = [line for line in results if "# SKIP" in line.upper()]
        failures = sum(line.startswith("not") for line in results)
        for line in skips:
            print(f"Skipped in {program['name']}: {line}")
        passed += len(results) - len(skips) - failures
        failed += failures or program["result"] not in ("OK", "SKIP")
        skipped += len(skips) or program["result"] == "SKIP"

if os.environ.get("CI"):
    failed, skipped = failed + skipped, 0
failed = failed or int(sys.argv[1])
print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
sys.exit(failed > 0)
