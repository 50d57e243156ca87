"""Runs units under a throwaway systemd and reads its journal.

A test file ends with `manager.main()`, which runs the file again inside with-systemd.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import harness
from harness import BUILD, PATIENCE, SOURCE, STRICT_ENV

AS_USER = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups",
           "env", "XDG_RUNTIME_DIR=/run/user/1000"]

# The SIGCONT that follows the manager's SIGTERM can hang LeakSanitizer, which stops the process to
# scan it. The process tests check for leaks.
UNIT_ENV = {**STRICT_ENV, "LSAN_OPTIONS": "detect_leaks=0"}

# The command of each bus daemon that is installed, for the system bus and for a user's. Debian 13's
# pass has both.
BUSES = {name: commands for name, commands in {
    "dbus-daemon": [f"dbus-daemon --{scope} --address=systemd: --nofork --nopidfile "
                    "--systemd-activation --syslog-only" for scope in ("system", "session")],
    "dbus-broker": [f"dbus-broker-launch --scope {scope}" for scope in ("system", "user")],
}.items() if shutil.which(name)}

_numbers = itertools.count(1)


def run(*argv, check=True, **keywords):
    """Runs a command and returns its output."""
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                            timeout=2 * PATIENCE, **keywords)
    if check and result.returncode != 0:
        raise AssertionError(f"{argv} exited with {result.returncode}: {result.stderr}")
    return result.stdout


def version():
    """Returns the version of systemd, such as 252."""
    return int(run("systemctl", "--version").split()[1])


def until(condition, what):
    """Asks until `condition` is true, for state of which systemd sends no event."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return value


def is_asking(pid):
    """Whether the library or the wrapper in a process still awaits the settings of its unit."""
    return "gracewell-unit" in run("ps", "-Lo", "comm=", pid, check=False)


def journal(*matches):
    """Returns the entries that match, once journald has written all that it was sent."""
    run("journalctl", "--sync")
    return [json.loads(line)
            for line in run("journalctl", "--all", "-qo", "json", *matches).splitlines()]


def start_bus(daemon, user=False):
    """Replaces the system bus, or the user's, with `daemon`, one of BUSES. Returns its address.

    A user's bus activates what is in /run/user/1000/dbus-1/services when it starts.
    """
    folder = Path("/run/systemd", "user" if user else "system")
    systemctl = [*AS_USER, "systemctl", "--user"] if user else ["systemctl"]
    path = "/run/user/1000/bus" if user else "/run/dbus/system_bus_socket"
    if user:
        run("systemctl", "start", "user@1000.service")
    run(*systemctl, "stop", "dbus.socket", "dbus.service", check=False)
    folder.mkdir(exist_ok=True)
    head = "[Unit]\nStartLimitIntervalSec=0\n"
    (folder / "dbus.socket").write_text(f"{head}[Socket]\nListenStream={path}\n")
    (folder / "dbus.service").write_text(f"{head}Requires=dbus.socket\n[Service]\nType=notify\n"
                                         f"ExecStart={BUSES[daemon][user]}\n")
    run(*systemctl, "daemon-reload")
    run(*systemctl, "start", "dbus.socket", "dbus.service")
    return f"unix:path={path}"


def quote(word):
    escaped = str(word).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'


class Unit:
    """A Type=notify service that runs `argv`. Keywords are lines of its [Service] section.

    A list gives a line for each item. `socket` is the [Socket] section of a socket unit of the same
    name, and `user` puts both under the user's manager. They are stopped when `test` ends.
    """

    def __init__(self, test, *argv, name=None, user=False, socket=None, **service):
        self.stem = name or f"test-{next(_numbers)}"
        self.name = f"{self.stem}.service"
        self.user = user
        if user:
            run("systemctl", "start", "user@1000.service")
        self._folder = Path("/run/systemd", "user" if user else "system")
        self._folder.mkdir(exist_ok=True)
        strict = " ".join(quote(f"{key}={value}") for key, value in UNIT_ENV.items())
        self._write(self.name, f"[Service]\nEnvironment={strict}",
                    {"Type": "notify", "ExecStart": " ".join(map(quote, argv)), **service})
        names = [self.name]
        if socket:
            names.append(f"{self.stem}.socket")
            self._write(names[1], "[Socket]", socket)
        # A unit that nothing refers to is unloaded when it stops, and forgets how it ended.
        self._write(f"{self.stem}.target", f"After={' '.join(names)}", {})
        self.systemctl("daemon-reload")
        self.systemctl("start", f"{self.stem}.target")
        test.addCleanup(self.systemctl, "stop", *names, f"{self.stem}.target", check=False)

    def _write(self, name, head, settings):
        lines = [f"{key}={item}" for key, value in settings.items()
                 for item in (value if isinstance(value, list) else [value])]
        text = "\n".join(["[Unit]", "StartLimitIntervalSec=0", head, *lines, ""])
        (self._folder / name).write_text(text)

    def systemctl(self, *words, check=True):
        prefix = [*AS_USER, "systemctl", "--user"] if self.user else ["systemctl"]
        return run(*prefix, *words, check=check)

    def do(self, verb, *options, check=True):
        """Runs `systemctl VERB` on the service."""
        self.systemctl(verb, *options, self.name, check=check)
        return self

    def show(self, name):
        return self.systemctl("show", "--value", "-p", name, self.name).strip()

    def wait_for(self, name, text):
        until(lambda: text in self.show(name), f"{text!r} in {name} of {self.name}")

    def wait_for_settings(self):
        """Waits until the main process has the manager's answer about the unit."""
        pid = self.show("MainPID")
        assert pid != "0", f"{self.name} is not running"
        until(lambda: not is_asking(pid), "the manager's answer")

    def result(self):
        """Waits for the service to end, and returns its Result."""
        until(lambda: self.show("ActiveState") in ("inactive", "failed"), f"{self.name} to end")
        return self.show("Result")

    def records(self, event=None):
        """Returns the library's records, with the prefix taken off its fields."""
        entries = journal(f"GRACEWELL_UNIT={self.name}",
                          *([f"GRACEWELL_EVENT={event}"] if event else []))
        return [{key.removeprefix("GRACEWELL_"): value for key, value in entry.items()}
                for entry in entries if event or entry.get("GRACEWELL_EVENT") != "exit-copy"]

    def messages(self):
        """Returns what the service itself logged."""
        field = "_SYSTEMD_USER_UNIT" if self.user else "_SYSTEMD_UNIT"
        return [entry["MESSAGE"] for entry in journal(f"{field}={self.name}") if "MESSAGE" in entry]


def enter():
    """Runs the calling script again inside a container, unless this is that run."""
    if os.environ.get("GRACEWELL_IN_CONTAINER"):
        return
    status = subprocess.call([SOURCE / "tests/support/with-systemd", "--bind", SOURCE,
                              "--bind", BUILD, "env", "GRACEWELL_IN_CONTAINER=1",
                              sys.executable, *sys.argv])
    if status == 77:
        print("1..1\nok 1 # SKIP no systemd container can start here")
    sys.exit(0 if status == 77 else status)


def main():
    enter()
    harness.main()
