"""`gracewell audit --shutdown` on the journal that a container leaves when it really powers off."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import harness
import journals
from harness import BUILD, PATIENCE, PUPPET, SOURCE
from manager import AS_USER, UNIT_ENV, run, until

# The container has only the units that a test needs, so these come from the host.
POWEROFF_UNITS = ("poweroff.target", "systemd-poweroff.service", "final.target", "umount.target",
                  "shutdown.target")
STUBBORN = "trap '' TERM; exec tail -f /dev/null"


def has_process(unit, name, prefix=(), words=()):
    return f"{name}\n" in run(*prefix, "systemctl", *words, "status", unit, check=False)


def start_stubborn_scope(name, prefix=(), words=(), settings=()):
    subprocess.Popen([*prefix, "systemd-run", *words, "-q", "--scope", "-u", name,
                      "-pTimeoutStopSec=1", *settings, "sh", "-c", STUBBORN],
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    until(lambda: has_process(f"{name}.scope", "tail -f /dev/null", prefix, words), name)


def start_service(name, *words):
    run("systemd-run", "-u", name, *(f"-E{key}={value}" for key, value in UNIT_ENV.items()), *words)


def held_by_a_session():
    start_service("db", "-pType=notify", PUPPET, "stop flush thread sleep=500ms")
    start_service("web", "-pExecStop=sleep 0.3", "sleep", "infinity")
    start_stubborn_scope("session-7", settings=["-pAfter=db.service"])
    run("systemd-mount", "-ttmpfs", "--property=DefaultDependencies=no",
        "--property=Conflicts=umount.target", "--property=Before=umount.target", "tmpfs",
        "/run/data")
    return open("/run/data/busy", "w")


def held_by_a_users_application():
    run("systemctl", "start", "user@1000.service")
    start_stubborn_scope("app-editor-1", AS_USER, ["--user"])


def power_off(scene, folder):
    """Runs inside the container, and ends with it."""
    shutil.copytree(folder / "units", "/run/systemd/system", dirs_exist_ok=True)
    Path("/var/log").mkdir(exist_ok=True)
    Path("/var/log/journal").symlink_to(folder / "journal")
    Path("/run/systemd/journald.conf.d").mkdir()
    Path("/run/systemd/journald.conf.d/a.conf").write_text("[Journal]\nStorage=persistent\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "restart", "systemd-journald")
    run("journalctl", "--flush")
    kept = globals()[scene]()
    run("systemctl", "start", "--job-mode=replace-irreversibly", "poweroff.target", check=False)
    time.sleep(PATIENCE)
    sys.exit(f"The container did not end, with {kept} open")


def has_ended(container):
    """The last stage stops every process for a moment. nsenter then stops too, and stays so."""
    os.killpg(container.pid, signal.SIGCONT)
    return container.poll() is not None


class Poweroff(unittest.TestCase):
    def play(self, scene):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.journal = folder / "journal"
        self.journal.mkdir()
        (folder / "units").mkdir()
        for name in POWEROFF_UNITS:
            shutil.copy(f"/usr/lib/systemd/system/{name}", folder / "units")
        with open(folder / "errors", "w") as errors:
            container = subprocess.Popen(
                [SOURCE / "tests/support/with-systemd", "--bind", SOURCE, "--bind", BUILD, "--bind",
                 folder, "env", f"AUDIT_SCENE={scene.__name__}", sys.executable, __file__, folder],
                stderr=errors, start_new_session=True)
        until(lambda: has_ended(container), "the container to end")
        if container.returncode == 77:
            self.skipTest("no systemd container can start here")
        self.assertNotIn("Traceback", (folder / "errors").read_text())
        [shutdown] = journals.runs("-D", self.journal, "--shutdown")
        self.assertEqual((shutdown["goal"], shutdown["complete"]), ("poweroff", True))
        return shutdown

    def own_steps(self, shutdown):
        """Leaves out the container's own units, whose place in the chain is a matter of chance."""
        return [(step["unit"], step["verdict"], step["culprit"]) for step in shutdown["chain"]
                if step["unit"].startswith(("session-", "db.", "web.", "user@", "app-"))]

    def test_a_session_and_then_a_service(self):
        shutdown = self.play(held_by_a_session)
        self.assertEqual(self.own_steps(shutdown),
                         [("session-7.scope", "timeout", "tail (TimeoutStopSec=)"),
                          ("db.service", "clean", None)])
        self.assertGreater(shutdown["duration_usec"], 1_400_000)
        others = {step["unit"]: step["verdict"] for step in shutdown["steps"]}
        self.assertEqual((others["web.service"], others["run-data.mount"]), ("clean", "failed"))

        result = journals.audit("-D", self.journal, "--shutdown", "-b", "--check")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stdout, r"for session-7.scope: tail(.*\n)+run-data.mount .* failed")
        saved = journals.journalctl(self.journal, "-o", "json").decode()
        self.assertEqual(journals.runs("--file", "-", "--shutdown", input=saved), [shutdown])

    def test_a_users_application(self):
        steps = self.own_steps(self.play(held_by_a_users_application))
        self.assertEqual(steps, [("user@1000.service", "clean", None),
                                 ("app-editor-1.scope", "timeout", "tail (TimeoutStopSec=)")])
        [scope] = journals.runs("-D", self.journal, "--user", "app-editor-1")
        self.assertEqual(scope["trigger"], "shutdown")


if __name__ == "__main__":
    if "AUDIT_SCENE" in os.environ:
        power_off(os.environ["AUDIT_SCENE"], Path(sys.argv[1]))
    harness.main()
