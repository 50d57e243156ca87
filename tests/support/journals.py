"""Writes journal files of made-up hosts, with the fields that systemd 252 gives their entries."""

import copy
import hashlib
import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, PATIENCE, STRICT_ENV

GRACEWELL = BUILD / "src/cli/gracewell"
REMOTE = "/usr/lib/systemd/systemd-journal-remote"
SECOND = 1_000_000
EPOCH = 1_700_000_000 * SECOND  # Tue 2023-11-14 22:13:20 UTC

IDS = {
    "starting": "7d4958e842da4a758f6c1cdc7b36dcc5",
    "started": "39f53479d3a045ac8e11786248231fbf",
    "stopping": "de5b426a63be47a7b6ac3eaac82e2f6f",
    "stopped": "9d1aaa27d60140bd96365438aad20286",
    "start-failed": "be02cf6855d2428ba40df7e9d022f03d",
    "reloading": "d34d037fff1847e6ae669a370e694725",
    "reloaded": "7b05ebc668384222baa8881179cfda54",
    "resources": "ae8f7b866b0347b9af31fe1c80b127c0",
    "success": "7ad2d189f7e94e70a38c781354912448",
    "failure": "d9b373ed55a64feb8242e02dbe79a49c",
    "process-exit": "98e322203f7a4ed290d09fe03c09fe15",
    "restart-scheduled": "5eb03494b6584870a536b337290809b3",
    "skipped": "0e4284a0caca4bfc81c0bb6786972673",
    "out-of-memory": "fe6faa94e7774663a0da52717891d8ef",
    "oomd-kill": "d989611b15e44c9dbf31e3c81256e4ed",
    "dropped": "a596d6fe7bfa4994828e72309e95d61e",
    "shutdown": "98268866d1d54a499c4e98921d93bc40",
}


def make_id(seed):
    return hashlib.sha256(str(seed).encode()).hexdigest()[:32]


def export(fields):
    """Returns an entry in the export format. A list repeats its field, and None leaves it out."""
    parts = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, bytes):
                parts.append(b"%s\n%s%s\n" % (name.encode(), struct.pack("<Q", len(value)), value))
            elif value is not None:
                parts.append(f"{name}={value}\n".encode())
    return b"".join(parts) + b"\n"


def store(path, data):
    """Turns exported entries into a journal file."""
    subprocess.run([REMOTE, "-o", path, "-"], input=data, check=True, capture_output=True)
    return path


def journalctl(folder, *words):
    return subprocess.run(["journalctl", "-D", folder, *words], check=True,
                          capture_output=True).stdout


def audit(*words, env=None, prefix=(), **keywords):
    return subprocess.run(
        [*prefix, GRACEWELL, "audit", *map(str, words)], text=True, timeout=PATIENCE,
        env={"PATH": os.environ["PATH"], "TZ": "UTC", "LC_ALL": "C.UTF-8", **STRICT_ENV,
             **(env or {})},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords})


def runs(*words, **keywords):
    """Returns what `gracewell audit --json` prints."""
    result = audit("--json", *words, **keywords)
    if result.returncode != 0:
        raise AssertionError(f"exited with {result.returncode}: {result.stderr}")
    return [json.loads(line) for line in result.stdout.splitlines()]


class Host:
    """A machine whose clock moves 100 µs with each entry."""

    def __init__(self, name="alpha", now=EPOCH):
        self.name, self.machine, self.now = name, make_id(name), now
        self.entries = []
        self.serial = 1000
        self.reboot()

    def reboot(self):
        self.boot = make_id((self.name, self.now))
        self.now += 60 * SECOND
        self.booted = self.now - 10 * SECOND

    def number(self):
        self.serial += 1
        return self.serial

    def log(self, **fields):
        self.now += 100
        self.entries.append(export({
            "__REALTIME_TIMESTAMP": self.now, "__MONOTONIC_TIMESTAMP": self.now - self.booted,
            "_BOOT_ID": self.boot, "_MACHINE_ID": self.machine, "_HOSTNAME": self.name,
            "_TRANSPORT": "journal", "_RUNTIME_SCOPE": "system", "PRIORITY": 6,
            "_SOURCE_REALTIME_TIMESTAMP": self.now, **fields}))

    def data(self):
        return b"".join(self.entries)


def process(pid, uid, name, unit):
    return {"_PID": pid, "_UID": uid, "_GID": uid, "_COMM": name, "_EXE": f"/usr/bin/{name}",
            "_CMDLINE": f"/usr/bin/{name}", "_CAP_EFFECTIVE": 0, "SYSLOG_IDENTIFIER": name,
            "_SYSTEMD_UNIT": unit, "_SYSTEMD_SLICE": "system.slice",
            "_SYSTEMD_CGROUP": f"/system.slice/{unit}"}


class Run:
    """One invocation of a unit on `host`, under the manager of `uid` if there is one."""

    def __init__(self, host, name, uid=None):
        is_whole = name.endswith((".scope", ".mount", ".swap", ".socket", ".target"))
        self.host, self.unit, self.uid = host, name if is_whole else f"{name}.service", uid
        self.predecessor = None
        self.pid = host.number()
        self.id = make_id((host.name, self.pid))
        self.stop_began = None

    def _sender(self, pid, name, unit):
        if self.uid is None:
            return process(pid, 0, name, unit)
        return {**process(pid, self.uid, name, f"user@{self.uid}.service"),
                "_SYSTEMD_USER_UNIT": unit, "_SYSTEMD_OWNER_UID": self.uid}

    def manager(self, message, **fields):
        scope = "" if self.uid is None else "USER_"
        self.host.log(**{
            **self._sender(1 if self.uid is None else 900, "systemd", "init.scope"),
            "MESSAGE": f"{message.title()} {self.unit}.", "MESSAGE_ID": IDS.get(message),
            "CODE_FILE": "src/core/job.c", "CODE_LINE": 767, "CODE_FUNC": "job_emit_done_message",
            f"{scope}UNIT": self.unit, f"{scope}INVOCATION_ID": self.id, **fields})
        return self

    def line(self, text, **fields):
        """Writes one of the manager's lines that have no MESSAGE_ID."""
        return self.manager("", **{"MESSAGE": f"{self.unit}: {text}", **fields})

    def say(self, text, **fields):
        """Writes a line of the service's own log."""
        self.host.log(**{**self._sender(self.pid, "service", self.unit),
                         "_SYSTEMD_INVOCATION_ID": self.id, "MESSAGE": text, **fields})
        return self

    def wait(self, usec):
        self.host.now += usec
        return self

    def begin_upgrade(self):
        """Returns the successor."""
        successor = copy.copy(self)
        successor.pid, successor.predecessor = self.host.number(), self.pid
        self.record("upgrade-began", SUCCESSOR_PID=successor.pid)
        return successor

    def upgrade(self):
        """Returns a successor that has taken over. This instance then begins to drain."""
        successor = self.begin_upgrade().record("ready", OUTCOME="clean")
        self.record("upgrade-ended", SUCCESSOR_PID=successor.pid, OUTCOME="clean")
        self.record("stopping", REASON="upgraded")
        self.stop_began = self.host.now
        return successor

    def record(self, event, raw=None, **fields):
        """Writes a record of the library's. Keywords get its prefix, and `raw` fields do not."""
        own = {"FORMAT": 1, "EVENT": event, "UNIT": self.unit, "INVOCATION_ID": self.id,
               "MONOTONIC_USEC": self.host.now + 100 - self.host.booted,
               "PREDECESSOR_PID": self.predecessor, **fields}
        self.host.log(**{
            **self._sender(self.pid, "service", self.unit), "_SYSTEMD_INVOCATION_ID": self.id,
            "MESSAGE": f"{self.unit}: {event}", "MESSAGE_ID": make_id(event),
            **{f"GRACEWELL_{name}": value for name, value in own.items()}, **(raw or {})})
        return self

    def start(self, library=False):
        self.manager("starting", JOB_TYPE="start")
        if library:
            self.record("ready", OUTCOME="clean", DURATION_USEC=3000)
        return self.manager("started", JOB_TYPE="start", JOB_RESULT="done")

    def _cause(self):
        return {"REASON": "signal", "DETAIL": "SIGTERM from systemd", "SIGNAL": "SIGTERM",
                "SENDER_PID": 1 if self.uid is None else 900, "SENDER_UID": self.uid or 0,
                "SENDER_COMM": "systemd"}

    def stopping(self, library=False):
        self.manager("stopping", JOB_TYPE="stop", JOB_ID=self.host.number())
        self.stop_began = self.host.now
        if library:
            self.record("stopping", **self._cause(), DEADLINE_USEC=1500 * SECOND)
        return self

    def hook(self, name, usec, outcome="clean", **fields):
        """Runs a hook, which never ends if `outcome` is None."""
        common = {"HOOK": name, "HOOK_ID": self.host.number(), "STAGE": "stop", **fields}
        self.record("hook-began", **common)
        self.host.now += usec - 100
        if outcome is not None:
            self.record("hook-ended", **common, OUTCOME=outcome, DURATION_USEC=usec)
        return self

    def exit(self, outcome="clean", raw=None, **fields):
        return self.record("exit", raw, **{
            **self._cause(), "OUTCOME": outcome, "EXIT_STATUS": int(outcome != "clean"),
            "DURATION_USEC": self.host.now - (self.stop_began or self.host.now), **fields})

    def end(self, result="success", code="exited", status=1, job="stop"):
        if result != "success":
            self.manager("process-exit", COMMAND="ExecStart", EXIT_CODE=code, EXIT_STATUS=status)
            self.manager("failure", UNIT_RESULT=result)
        elif self.uid is None:
            self.manager("success")
        return self.manager("stopped", JOB_TYPE=job, JOB_RESULT="done") if job else self

    def refuse(self, result, with_id=True):
        """Fails the next start job. A manager that has unloaded the unit gives no ID."""
        no_id = {} if with_id else {"INVOCATION_ID": None, "USER_INVOCATION_ID": None}
        return self.manager("start-failed", JOB_TYPE="start", JOB_RESULT=result, **no_id)

    def whole(self, usec=1000):
        """A clean run of the library's, from start to end."""
        return self.start(True).stopping(True).hook("flush", usec).exit().end()


class Case(unittest.TestCase):
    """A test with a host, and a folder for its journal."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.host = Host()

    def service(self, name="web", uid=None):
        return Run(self.host, name, uid)

    def save(self):
        """Moves the entries so far into a file of their own, as a rotation does."""
        if self.host.entries:
            store(self.folder / f"{self.host.number()}.journal", self.host.data())
            self.host.entries.clear()

    def audit(self, *words, **keywords):
        self.save()
        return audit("-D", self.folder, *words, **keywords)

    def assert_exit(self, result, status, message=""):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(message, result.stderr)

    def runs(self, *words):
        self.save()
        return runs("-D", self.folder, *words)

    def column(self, key, *words):
        return [run[key] for run in self.runs(*words)]

    def expect(self, *words, **expected):
        [run] = self.runs(*words)
        self.assertEqual({key: run[key] for key in expected}, expected)
