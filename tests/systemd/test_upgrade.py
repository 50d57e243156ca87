"""Upgrades under the real systemd: what succeeds, what fails, and what is refused."""

import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import manager
from director import POINTS, Visit
from harness import BUILD, PATIENCE, PUPPET, SOURCE, STRICT_ENV
from manager import AS_USER, Unit, journal, run, until
from upgrading import GRACEWELL, Case, ask_pid, connect, is_alive

HARDENING = [line.split("=", 1) for path in ("hardening.conf", "system/hardening.conf")
             for line in (SOURCE / "units" / path).read_text().splitlines()
             if re.match("SystemCall|Restrict|NoNew|MemoryDeny|Lock|Capability|ProtectProc", line)]


class Success(Case):
    def test_the_steps_of_an_upgrade(self):
        unit = self.start("main set-timeout=stop-delay:10min")
        old = self.main_pid(unit)
        saving = self.director.halt("stop")
        unit.do("reload")
        new = self.main_pid(unit)
        self.assertEqual(saving.wait(), old)
        self.assertEqual(self.director.points_of(new), ["main", "start"])

        saving.release()
        until(lambda: "predecessor-gone" in self.director.points_of(new), "the signal")
        self.assertFalse(is_alive(old))
        self.assertEqual(self.director.visits[2:], [
            Visit(new, "main", True, False), Visit(new, "start", True, False),
            Visit(old, "pre-stop", False, True), Visit(old, "drain", False, True),
            Visit(old, "stop", False, True), Visit(new, "predecessor-gone", False, False)])

        (ended,) = unit.records("upgrade-ended")
        (exit_record,) = unit.records("exit")
        self.assertEqual((ended["OUTCOME"], ended["SUCCESSOR_PID"]), ("clean", str(new)))
        self.assertEqual((exit_record["REASON"], exit_record["OUTCOME"]), ("upgraded", "clean"))
        self.assertEqual(unit.records("ready")[1]["PREDECESSOR_PID"], str(old))
        self.assertEqual(unit.show("SubState"), "running")
        complaints = journal("_PID=1", f"UNIT={unit.name}", "--priority=warning")
        self.assertEqual([entry["MESSAGE"] for entry in complaints], [])
        os.kill(new, signal.SIGKILL)

    def test_the_successor_has_the_watchdog_and_its_end_is_noticed(self):
        unit = self.start("reload stick defer=0", WatchdogSec=2)
        new = self.upgrade(unit)
        pinged = unit.show("WatchdogTimestampMonotonic")
        until(lambda: unit.show("WatchdogTimestampMonotonic") != pinged, "a ping")
        os.kill(new, signal.SIGKILL)
        self.assertEqual(unit.result(), "signal")

    def test_a_successor_is_not_idle_while_its_predecessor_lives(self):
        unit = self.make()
        saving = self.director.halt("stop")
        unit.do("start")
        self.director.script("start", "set-timeout=idle:1ms")
        unit.do("reload")
        saving.wait()
        new = self.main_pid(unit)
        saving.release()
        self.assertEqual(unit.result(), "success")
        self.assertEqual(self.director.points_of(new),
                         ["main", "start", "predecessor-gone", "pre-stop", "drain", "stop"])
        self.assertEqual([record["REASON"] for record in unit.records("exit")],
                         ["upgraded", "idle"])

    def test_the_command_is_not_kept_waiting_for_a_hold(self):
        points = ["main enable-upgrades", "thread hold=work ask=work"]
        unit = self.make(points=points)
        working = self.director.halt("work")
        unit.do("start")
        old = working.wait()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as command:
            command.bind("\0gracewell-upgrade-4242")
            command.listen()
            command.settimeout(PATIENCE)
            run("kill", "--signal", "URG", "--queue", "4242", str(old))
            with command.accept()[0] as channel:
                channel.settimeout(PATIENCE)
                self.assertIn(b"serving", channel.recv(99))
                self.assertEqual(channel.recv(99), b"")
        self.assertTrue(is_alive(old))
        working.release()

    def test_the_successor_starts_with_the_units_umask(self):
        unit = self.make(UMask="0027")
        self.director.script("main", "change-umask")
        new = self.upgrade(unit.do("start"))
        self.assertIn("Umask:\t0027\n", Path(f"/proc/{new}/status").read_text())

    def test_other_kinds_of_unit(self):
        kinds = [{"user": True}, {"User": "tester", **{key: [v for k, v in HARDENING if k == key]
                                                       for key, _ in HARDENING}},
                 {"NotifyAccess": "all"}, {"KillMode": "control-group"}, {"PrivateNetwork": "yes"},
                 {"Type": "exec", "NotifyAccess": "main"}]
        if any(name.endswith("SAN_OPTIONS") for name in STRICT_ENV):
            del kinds[1]  # the sanitizers need system calls that a hardened unit forbids
        for settings in kinds:
            unit = self.start(**settings)
            until(lambda: unit.records("ready"), "READY")
            self.upgrade(unit)
            self.upgrade(unit)
            self.assertEqual(unit.do("stop").result(), "success", settings)
            self.assertEqual([record["OUTCOME"] for record in unit.records("exit")], ["clean"] * 3)

    def test_a_call_and_a_signal_ask_too(self):
        settings = {"ExecReload": "kill -USR2 $MAINPID"}
        if manager.version() >= 253:
            settings = {"Type": "notify-reload", "ReloadSignal": "SIGUSR2", "ExecReload": []}
        self.upgrade(self.start(f"main set-signal={signal.SIGUSR2}:upgrade", **settings))

        unit = self.make()
        self.director.script("start", "upgrade")
        unit.do("start")
        until(lambda: unit.records("exit"), "the first instance to stop")
        self.assertEqual(unit.records("exit")[0]["REASON"], "upgraded")

    def test_a_flipped_link_runs_the_new_release(self):
        cut_off = {"InaccessiblePaths": "-/run/dbus /run/systemd/private"}
        for settings in ({}, cut_off):
            top = Path(self.enterContext(tempfile.TemporaryDirectory()))
            for release in "123":
                (top / release).mkdir()
                shutil.copy(PUPPET, top / release)
            (top / "current").symlink_to("1")
            program = ["env", f"LD_LIBRARY_PATH={BUILD}/src", top / "current/puppet"]
            unit = self.start(program=program, WorkingDirectory=top / "current", **settings)
            for release in "23":
                unit.wait_for_settings()
                (top / "current").unlink()
                (top / "current").symlink_to(release)
                new = self.upgrade(unit)
                links = [Path(f"/proc/{new}/{name}").readlink() for name in ("cwd", "exe")]
                self.assertEqual(links, [top / release, top / release / "puppet"])

    def test_nothing_grows_from_one_generation_to_the_next(self):
        address = Path(self.enterContext(tempfile.TemporaryDirectory()), "socket")
        unit = self.start(f"main serve={address}", FileDescriptorStoreMax=16)
        client = self.enterContext(connect(address))

        def measure():
            pid = self.upgrade(unit)
            self.assertEqual(ask_pid(client), pid)
            until(lambda: "predecessor-gone" in self.director.points_of(pid), "the signal")
            return pid, Path(f"/proc/{pid}/environ").read_bytes().count(b"\0")

        def count_descriptors(pid):
            return len(os.listdir(f"/proc/{pid}/fd"))

        pid, n_variables = measure()
        n_descriptors = count_descriptors(pid)
        for _ in range(int(os.environ.get("GRACEWELL_RUNS", 12))):
            pid, now = measure()
            self.assertEqual(now, n_variables)
        until(lambda: count_descriptors(pid) <= n_descriptors, "the count of descriptors to fall")
        until(lambda: int(unit.show("NFileDescriptorStore")) <= 2, "the store to hold no more")

    def test_a_reload_that_comes_meanwhile_is_the_successors(self):
        unit = self.start("reload config ask=reload")
        old = self.main_pid(unit)
        starting = self.director.halt("start")
        command = self.begin(GRACEWELL, "upgrade", old)
        new = starting.wait()
        os.kill(old, signal.SIGHUP)
        until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{old}/status").read_text(),
              "the signal to arrive")
        starting.release()
        self.finish(command)
        until(lambda: "reload" in self.director.points_of(new), "the reload")

    def test_a_start_script_is_not_run_again_and_a_warning_says_so(self):
        unit = self.start(program=["sh", "-c", 'echo script; exec "$@"', "-", PUPPET])
        unit.wait_for_settings()
        self.upgrade(unit)
        self.assertEqual(unit.messages().count("script"), 1)
        self.assertRegex(unit.records("warning")[0]["MESSAGE"], "does not run .*sh")

    def test_the_number_of_instances_is_capped(self):
        unit = self.start("main set-timeout=drain:1ms", KillMode="control-group")
        oldest = self.director.halt("stop")  # and each of the others waits for it
        for _ in range(7):
            unit.do("reload")
        status, errors = self.finish(self.begin(GRACEWELL, "upgrade", self.main_pid(unit)))
        self.assertEqual((status, len(self.list_processes(unit))), (1, 8))
        self.assertIn("7 earlier instances are still stopping", errors)

        oldest.wait()
        oldest.release()
        self.upgrade(unit)


class Failure(Case):
    def check_failure(self, unit, error):
        """The upgrade fails with `error`, and nothing else changes. Returns the successor's PID."""
        old = self.main_pid(unit)
        self.assertNotEqual(self.reload(unit), 0)
        ended = unit.records("upgrade-ended")[-1]
        self.assertRegex(ended["ERROR"], error)
        self.assertIn(f"gracewell upgrade: {ended['ERROR']}",
                      run("journalctl", "-o", "cat", "_COMM=gracewell", "+",
                          "SYSLOG_IDENTIFIER=gracewell"))
        until(lambda: f"upgrade failed: {ended['ERROR']}" in unit.messages(), "the signal")
        until(lambda: self.list_processes(unit) == [old], "the successor to go")
        self.assertEqual((self.main_pid(unit), unit.show("SubState")), (old, "running"))
        self.assertEqual(self.director.points_of(old), ["main", "start"])
        return ended.get("SUCCESSOR_PID")

    def test_a_successor_that_fails_only_undoes_its_start(self):
        unit = self.start()
        self.director.script("start", "'fail=disk full'")
        pid = self.check_failure(unit, "failed to start: open: disk full")
        said = [entry["MESSAGE"] for entry in journal(f"_PID={pid}") if "MESSAGE" in entry]
        self.assertIn("first undone", said)
        self.assertEqual(self.director.points_of(pid), ["main", "start", "drain"])
        self.upgrade(unit)

    def test_a_successor_that_exits_crashes_or_hangs(self):
        unit = self.start("main set-timeout=hook:2")
        for point, actions, error in (
                ("main", "exit=3", "exited with status 3"), ("start", "crash", "killed by SIGSEGV"),
                ("start", "hang", "open: Timed out after 2s"), ("start", "stop=tired", "tired")):
            self.director.script(point, actions)
            self.check_failure(unit, error)
        self.upgrade(unit)

    def test_a_release_that_is_missing_or_is_no_service(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "program")
        path.symlink_to(PUPPET)
        unit = self.start(program=[path], TimeoutStartSec=2)
        unit.wait_for_settings()
        path.unlink()
        self.check_failure(unit, "Cannot execute .*/program: No such file")

        for text, error in (("exec sleep 600", "not ready within 2s"),
                            ("exit 0", "exited with status 0 before it was ready"),
                            (f'{PUPPET} "$@"; exit', "script that does not end with 'exec'")):
            path.write_text(f"#!/bin/sh\n{text}\n")
            path.chmod(0o755)
            self.check_failure(unit, error)


class Refusal(Case):
    def check_refusal(self, pid, reason, *prefix):
        status, errors = self.finish(self.begin(*prefix, GRACEWELL, "upgrade", pid))
        self.assertEqual(status, 1, errors)
        self.assertIn(reason, errors)
        self.assertTrue(is_alive(pid))

    def test_where_it_would_do_harm(self):
        empty = self.enterContext(tempfile.TemporaryDirectory())
        for action, reason in ((f"chroot={empty}", "chroot()"),
                               ("setuid=1000", "changed its user")):
            self.check_refusal(self.main_pid(self.start(f"start confine {action}")), reason)

        unit = self.start(program=[GRACEWELL, "run", "--notify", "--", PUPPET])
        self.check_refusal(self.main_pid(unit), "gracewell run")
        self.check_refusal(self.director.visits[0].pid, "gracewell run")

        unit = self.start(Type="simple")
        until(lambda: unit.records("ready"), "READY")
        self.check_refusal(self.main_pid(unit), "No service manager")

        self.start(program=["sh", "-c", '"$@"; exit', "-", PUPPET], NotifyAccess="all")
        self.check_refusal(self.director.visits[0].pid, "'exec'")

    def test_a_program_that_has_not_opted_in_is_unharmed(self):
        unit = Unit(self, PUPPET, *POINTS[1:2], "main follow-upgrades", "loop upgrade").do("start")
        self.check_refusal(self.main_pid(unit), "gracewell_lifecycle_enable_upgrades()")
        until(lambda: "upgrade failed: The program has not" in str(unit.messages()), "the signal")

    def test_only_who_may_signal_it_can_ask(self):
        self.check_refusal(self.main_pid(self.start()), "Operation not permitted", *AS_USER)

    def test_one_at_a_time(self):
        unit = self.start()
        old = self.main_pid(unit)
        starting = self.director.halt("start")
        first = self.begin(GRACEWELL, "upgrade", old)
        starting.wait()
        self.check_refusal(old, "Another upgrade is under way")
        starting.release()
        self.assertEqual(self.finish(first), (0, ""))

    def test_a_request_whose_command_has_gone(self):
        unit = self.start("reload config ask=reload")
        old = self.main_pid(unit)
        reloading = self.director.halt("reload")
        os.kill(old, signal.SIGHUP)
        reloading.wait()
        command = self.begin(GRACEWELL, "upgrade", old)
        sockets = Path("/proc/net/unix")
        until(lambda: re.search(r" 03 +\d+ @gracewell-upgrade-", sockets.read_text()),
              "the service to connect")
        command.kill()
        self.finish(command)
        reloading.release()
        self.assertIn("has gone", until(lambda: unit.records("upgrade-ended"), "it")[0]["ERROR"])
        self.assertEqual(self.main_pid(unit), old)

    def test_bad_command_lines(self):
        for words, reason in (([], "One process ID"), (["web.service"], "systemctl reload"),
                              (["0"], "not a process ID"), (["\033[2J"], r"\x1b[2J")):
            status, errors = self.finish(self.begin(GRACEWELL, "upgrade", *words))
            self.assertEqual(status, 2)
            self.assertIn(reason, errors)


if __name__ == "__main__":
    manager.main()
