"""The shipped units, with the build folder's programs in place of the installed ones."""

import contextlib
import json
import shutil
import socket
import subprocess
import unittest
from pathlib import Path

import manager
from clients import Client, request
from harness import BUILD, PATIENCE, STRICT_ENV
from manager import AS_USER, UNIT_ENV, run, until
from traffic import Load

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

    def test_no_unit_sets_a_deadline_that_would_cut_work_in_progress(self):
        for unit in self.units["system"]:
            self.assertNotRegex(unit.read_text(), "GRACEWELL_.*TIMEOUT|-timeout")

    def test_check_finds_no_fault(self):
        run(BUILD / "src/cli/gracewell", "check",
            *(unit.name for unit in self.units["system"] if unit.suffix == ".service"))

    def test_the_examples_run_under_their_hardening(self):
        for kind, prefix in COMMANDS.items():
            systemctl = [*prefix, "systemctl", f"--{kind}"]
            for name in ("hello", "batch", "counter"):
                unit = f"gracewell-{name}.service"
                self.adjust(kind, unit)
                run(*systemctl, "start", unit)
                if name == "counter":
                    run(*systemctl, "reload", unit)
                if name != "batch":
                    run(*systemctl, "stop", unit)
                until(lambda: "inactive" in run(*systemctl, "is-active", unit, check=False), unit)
                record = manager.journal(f"GRACEWELL_UNIT={unit}", "GRACEWELL_EVENT=exit")[-1]
                self.assertEqual(record["GRACEWELL_OUTCOME"], "clean", record)
                self.assertNotEqual(record["_UID"], "0")

    def start_server(self, kind, name, *lines):
        """Returns a function that runs a verb of systemctl on the service."""
        unit = f"gracewell-{name}.service"
        systemctl = [*COMMANDS[kind], "systemctl", f"--{kind}"]
        self.adjust(kind, unit, *lines)
        run(*systemctl, "start", unit)
        return lambda *words, **keywords: run(*systemctl, *words, unit, **keywords).strip()

    def stop_server(self, kind, name):
        run(*COMMANDS[kind], "systemctl", f"--{kind}", "stop", f"gracewell-{name}.*")

    def test_the_servers_upgrade_and_restart_under_their_hardening(self):
        def http():
            client = Client(self, 8080)
            return lambda: self.assertEqual(client.get("/work").status, 200)

        def lines():
            client, totals = Client(self, 7070), iter(range(1, 100))
            return lambda: self.assertEqual(client.ask(1), str(next(totals)))

        def cache():
            sock, totals = self.enterContext(socket.socket(type=socket.SOCK_DGRAM)), []
            sock.settimeout(PATIENCE)

            def hit():
                sock.sendto(b"word", ("127.0.0.1", 7071))
                totals.append(int(sock.recv(100)))
                self.assertEqual(totals[-1], totals[0] + len(totals) - 1)
            return hit

        servers = {"http-server": http, "line-server": lines, "cache": cache}
        for kind in COMMANDS:
            for name, connect in servers.items():
                with self.subTest(f"{kind} {name}"), contextlib.ExitStack() as cleanups:
                    cleanups.callback(self.stop_server, kind, name)
                    systemctl = self.start_server(kind, name)
                    use, pids = connect(), set()
                    for verb in ("start", "reload", "reload", *["restart"] * 6):
                        systemctl(verb)
                        use()
                        pids.add(systemctl("show", "-p", "MainPID"))
                    self.assertEqual(len(pids), 9)
                    self.assertEqual(manager.journal(f"GRACEWELL_UNIT=gracewell-{name}.service",
                                                     "GRACEWELL_EVENT=warning"), [])

    def test_a_burst_of_restarts_under_load_loses_nothing(self):
        self.addCleanup(self.stop_server, "system", "http-server")
        systemctl = self.start_server("system", "http-server")
        with Load(8080, each=1, longest_pause=0.1) as load:
            for _ in range(30):
                systemctl("restart")
        self.assertEqual(load.lost, [])
        self.assertGreater(load.served.total(), 0)

    def test_clients_outlast_a_minutes_worth_of_failed_starts(self):
        """The unit tries once a second. Here the 60 tries come faster, which is harder."""
        options = Path("/run/http-server-options")
        options.write_text("OPTIONS=\n")
        self.addCleanup(self.stop_server, "system", "http-server")
        systemctl = self.start_server(
            "system", "http-server", "RestartSec=0", f"EnvironmentFile={options}", "ExecStart=",
            f"ExecStart={PROGRAMS}/examples/http-server $OPTIONS")
        idle = Client(self, 8080)
        idle.get("/work")
        options.write_text("OPTIONS=--certificate=/missing\n")
        systemctl("restart", "--no-block")
        until(lambda: int(systemctl("show", "--value", "-p", "NRestarts")) > 0, "a failed start")
        waiting = Client(self, 8080).send(request("/work"))
        until(lambda: int(systemctl("show", "--value", "-p", "NRestarts")) > 60, "60 more")
        options.with_suffix(".new").write_text("OPTIONS=\n")
        options.with_suffix(".new").rename(options)
        self.assertEqual(waiting.response().status, 200)
        self.assertEqual(idle.get("/work").status, 200)

    def adjust(self, kind, unit, *lines):
        """Adds lines to a service, until the test ends."""
        # The runtimes of sanitizers trace the process and change its personality.
        if "SAN_OPTIONS" in "".join(STRICT_ENV):
            variables = " ".join(manager.quote("=".join(item)) for item in UNIT_ENV.items())
            lines += ("SystemCallFilter=", "LockPersonality=no", f"Environment={variables}")
        folder = Path("/run/systemd", kind, f"{unit}.d")
        folder.mkdir()
        self.addCleanup(shutil.rmtree, folder)
        (folder / "test.conf").write_text("\n".join(["[Service]", *lines, ""]))
        run(*COMMANDS[kind], "systemctl", f"--{kind}", "daemon-reload")


if __name__ == "__main__":
    manager.main()
