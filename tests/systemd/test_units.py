"""The shipped units, with the build folder's programs in place of the installed ones."""

import json
import re
import shutil
import subprocess
import unittest
from pathlib import Path

import manager
from harness import BUILD, STRICT_ENV
from manager import AS_USER, UNIT_ENV, run, until

OPTIONS = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
PREFIX, BINDIR, LIBEXECDIR = (next(option["value"] for option in OPTIONS if option["name"] == name)
                              for name in ("prefix", "bindir", "libexecdir"))
COMMANDS = {"system": [], "user": AS_USER}

# The hardening would hide a build folder under /tmp.
PROGRAMS = Path("/run/build")


def install(kind):
    """Returns the paths of the units that it installed for that kind of manager."""
    folder = Path("/run/systemd", kind)
    folder.mkdir(exist_ok=True)
    if not PROGRAMS.exists():
        PROGRAMS.mkdir()
        run("mount", "--bind", BUILD, PROGRAMS)
    for unit in (BUILD / "units" / kind).glob("gracewell-*"):
        text = unit.read_text()
        text = text.replace(f"{Path(PREFIX, LIBEXECDIR)}/gracewell/", f"{PROGRAMS}/examples/")
        text = text.replace(f"{Path(PREFIX, BINDIR)}/gracewell", f"{PROGRAMS}/src/cli/gracewell")
        (folder / unit.name).write_text(text)
    return sorted(folder.glob("gracewell-*"))


class Units(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.units = {kind: install(kind) for kind in COMMANDS}
        run("systemctl", "daemon-reload")
        run("systemctl", "start", "user@1000.service")

    def test_verify_has_nothing_to_say(self):
        for kind, units in self.units.items():
            result = subprocess.run([*COMMANDS[kind], "systemd-analyze", f"--{kind}", "verify",
                                     "--man=no", *units], capture_output=True, text=True)
            self.assertGreater(len(units), 3)
            self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_the_managers_timeout_is_longer_than_the_librarys(self):
        for unit in self.units["system"]:
            if unit.suffix == ".service":
                ours, theirs = (
                    int(re.search(r"\d+", run("systemd-analyze", "timespan", re.search(
                        rf"{key}=(\w+)", unit.read_text())[1]).splitlines()[1])[0])
                    for key in ("GRACEWELL_STOP_TIMEOUT", "TimeoutStopSec"))
                self.assertGreaterEqual(theirs, ours + 2000000, unit)
                self.assertIn("\nKillMode=mixed\n", unit.read_text())

    def test_the_examples_run_under_their_hardening(self):
        for kind, prefix in COMMANDS.items():
            systemctl = [*prefix, "systemctl", f"--{kind}"]
            for name in ("hello", "batch", "counter"):
                unit = f"gracewell-{name}.service"
                self.relax_for_sanitizers(kind, unit, systemctl)
                run(*systemctl, "start", unit)
                if name == "counter":
                    run(*systemctl, "reload", unit)
                if name != "batch":
                    run(*systemctl, "stop", unit)
                until(lambda: "inactive" in run(*systemctl, "is-active", unit, check=False), unit)
                record = manager.journal(f"GRACEWELL_UNIT={unit}", "GRACEWELL_EVENT=exit")[-1]
                self.assertEqual(record["GRACEWELL_OUTCOME"], "clean", record)
                self.assertNotEqual(record["_UID"], "0")

    def relax_for_sanitizers(self, kind, unit, systemctl):
        """Their runtimes trace the process and change its personality."""
        if "SAN_OPTIONS" in "".join(STRICT_ENV):
            folder = Path("/run/systemd", kind, f"{unit}.d")
            folder.mkdir()
            self.addCleanup(shutil.rmtree, folder)
            variables = " ".join(manager.quote("=".join(item)) for item in UNIT_ENV.items())
            (folder / "sanitizers.conf").write_text(
                f"[Service]\nSystemCallFilter=\nLockPersonality=no\nEnvironment={variables}\n")
            run(*systemctl, "daemon-reload")


if __name__ == "__main__":
    manager.main()
