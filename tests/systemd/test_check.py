"""`gracewell check` on real units. Each rule's drop-in is applied, and must end its finding."""

import json
import os
import re
import socket
import subprocess
import unittest
from pathlib import Path

import manager
from clients import SESSION_PUPPET
from harness import BUILD, PUPPET, SOURCE
from manager import AS_USER, Unit, quote, run, until

GRACEWELL = BUILD / "src/cli/gracewell"
HTTP_SERVER = BUILD / "examples/http-server"
UNITS = Path("/run/systemd/system")
IDLE = ("sleep", "infinity")
SAFE_SERVER = {"Restart": "on-failure", "FileDescriptorStoreMax": 16}


def check(*words, prefix=()):
    return subprocess.run([*prefix, GRACEWELL, "check", *words], capture_output=True, text=True)


def script(name, text, shell="sh"):
    path = Path("/run", name)
    path.write_text(f"#!/bin/{shell}\n{text}\n")
    path.chmod(0o755)
    return path


def saver(name, signal="TERM", seconds=0.1):
    """A program that creates /run/NAME.up, and at `signal` takes a while to create NAME.saved."""
    return script(name, "sleep infinity &\n"
                        f"trap 'trap \"\" {signal}; sleep {seconds} && touch $0.saved; exit 0' "
                        f"{signal}\ntouch $0.up; wait")


def wait_until_up(program):
    marker = program.with_suffix(".up")
    until(marker.exists, program)
    marker.unlink()


def wait_for_exec(unit):
    """Waits until the shell that is the main process has become sleep."""
    name = Path("/proc", unit.show("MainPID"), "comm")
    until(lambda: name.read_text() == "sleep\n", "the shell to exec")


def has_saved(program):
    return program.with_suffix(".saved").exists()


def add_drop_in(unit, text, name="mend"):
    folder = UNITS / f"{unit.name}.d"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.conf").write_text(text)
    run("systemctl", "daemon-reload")


def use_default_start_limit(unit):
    add_drop_in(unit, "[Unit]\nStartLimitIntervalSec=10s\n", "default")


class Case(unittest.TestCase):
    def findings(self, unit):
        run("journalctl", "--sync")
        result = check("--json", *(["--user"] if unit.user else []), unit.name,
                       prefix=AS_USER if unit.user else ())
        report = json.loads(result.stdout)
        self.assertEqual((result.returncode, result.stderr), (min(report["faults"], 1), ""))
        return {finding["rule"]: finding for finding in report["findings"]}

    def assert_finds(self, unit, rule, severity, *words):
        findings = self.findings(unit)
        self.assertEqual({name: each["severity"] for name, each in findings.items()},
                         {rule: severity}, findings)
        for word in words:
            self.assertIn(word, findings[rule]["problem"])
        return findings[rule]

    def mend(self, unit, rule, severity, *words, remaining=()):
        """Expects one finding, and applies its drop-in. The old runs stay in the journal."""
        add_drop_in(unit, self.assert_finds(unit, rule, severity, *words)["drop_in"])
        after = {name: each["severity"] for name, each in self.findings(unit).items()
                 if name != "last-run"}
        self.assertEqual(after, dict.fromkeys(remaining, "suggestion"))

    def assert_saves(self, unit, program, expected):
        """Starts and stops `unit`, and looks at whether `program`, a saver, got to save."""
        unit.do("start")
        wait_until_up(program)
        unit.do("stop")
        self.assertEqual(has_saved(program), expected)


class AnyService(Case):
    def test_plain_units_have_nothing_to_change(self):
        execs = Unit(self, script("execs", "ls\nexec sleep infinity"), Type="exec")
        for unit in (Unit(self, *IDLE, Type="exec"), Unit(self, PUPPET),
                     Unit(self, GRACEWELL, "run", "--", *IDLE),
                     Unit(self, script("job", "ls\nls"), Type="oneshot"), execs):
            self.assertEqual(self.findings(unit), {})
            unit.do("start")
            if unit is execs:
                wait_for_exec(unit)
            self.assertEqual(self.findings(unit), {})
            self.assertEqual(self.findings(unit.do("stop")), {})

    def test_a_stop_that_is_close_to_its_timeout(self):
        program = saver("close", seconds=0.5)
        unit = Unit(self, program, Type="exec")
        self.assert_saves(unit, program, True)
        self.assertEqual(self.findings(unit), {})
        add_drop_in(unit, "[Service]\nTimeoutStopSec=600ms\n", "low")
        self.mend(unit, "stop-timeout", "fault", "600ms", "a little slower")

    def test_a_stop_that_timed_out(self):
        program = saver("late", seconds="infinity")
        unit = Unit(self, program, Type="exec", TimeoutStopSec="200ms")
        self.assert_saves(unit, program, False)
        self.mend(unit, "stop-timeout", "fault", "cut short")
        add_drop_in(unit, "[Service]\nTimeoutStopSec=1min\n", "patient")
        self.assert_saves(unit, saver("late", seconds=0.5), True)

    def test_each_step_of_a_stop_has_a_timeout_of_its_own(self):
        unit = Unit(self, *IDLE, Type="exec", ExecStop="sleep 0.2", ExecStopPost="sleep 0.2")
        unit.do("start").do("stop")
        run("journalctl", "--sync")
        audit = json.loads(run(GRACEWELL, "audit", "--json", unit.name))
        add_drop_in(unit, f"[Service]\nTimeoutStopSec={audit['stop_usec'] // 2}us\n", "low")
        self.assert_finds(unit, "stop-timeout", "suggestion", "in all")
        add_drop_in(unit, "[Service]\nExecStopPost=\nExecStopPost=rm -f /run/lock\n")
        self.assert_finds(unit, "stop-timeout", "fault")

    def test_a_oneshot_whose_stop_timed_out(self):
        program = saver("slow-job", seconds="infinity")
        unit = Unit(self, program, Type="oneshot", TimeoutStopSec="200ms").do("start", "--no-block")
        wait_until_up(program)
        unit.do("stop")
        self.mend(unit, "stop-timeout", "fault", "cut short")

    def test_a_stop_at_the_runtime_limit_that_timed_out(self):
        # SIGCONT stops no program, however early it comes.
        unit = Unit(self, *IDLE, Type="exec", KillSignal="SIGCONT", RuntimeMaxSec="100ms",
                    TimeoutStopSec="200ms")
        self.assertEqual(unit.do("start").result(), "timeout")
        self.mend(unit, "stop-timeout", "fault", "cut short")

    def test_the_text_of_a_start_script(self):
        plain = script("plain", "shop")
        cases = [(f"/bin/sh -eu {plain}", "fault"), (f"env A=1 {plain}", "fault"),
                 ("sh -c 'cd /; shop | cat'", "fault"), ("sh -c 'cd /; shop'", "suggestion"),
                 ("sh -c 'a | b; exec shop'", None)]
        cases += [(script(f"text-{number}", text), severity) for number, (text, severity) in
                  enumerate((("exec >>/run/log 2>&1\nshop", "fault"),
                             ("exec > >(tee log) 2>&1\nshop", "fault"),
                             ("exec shop 2>&1 \\\n  | cat", "fault"),
                             ("trap 'rm -f lock' EXIT\nshop", "fault"),
                             ("trap clean_up EXIT\nshop", "suggestion"),
                             (". /etc/default/shop\nshop", "suggestion"),
                             ("while :; do date; sleep 50; done", "suggestion"),
                             ("exec >log 2>&1\nexec shop", None),
                             ("exec 2>log shop", None),
                             ("exec shop 'a|b' $(a | b) || exit", None),
                             ("trap 'kill $!; wait' EXIT\nshop & wait", None),
                             ("trap save EXIT TERM\nshop & wait", None)))]
        for number, (line, _) in enumerate(cases):
            (UNITS / f"text-{number}.service").write_text(
                f"[Service]\nKillMode=mixed\nExecStart={line}\n")
        output = check("--json", *(f"text-{number}" for number in range(len(cases)))).stdout
        found = {report["unit"]: [(each["rule"], each["severity"]) for each in report["findings"]]
                 for report in map(json.loads, output.splitlines())}
        for number, (line, severity) in enumerate(cases):
            self.assertEqual(found[f"text-{number}.service"],
                             [("start-script", severity)] if severity else [], line)

    def test_an_exit_trap_passes_no_signal_on(self):
        program = saver("untold")
        start = script("tidy", f"trap 'rm -f /run/lock' EXIT\n{program}", shell="bash")
        unit = Unit(self, start, Type="exec", KillMode="mixed").do("start")
        wait_until_up(program)
        self.assert_finds(unit, "start-script", "fault")

    def test_a_sleep_that_is_killed_is_no_fault(self):
        program = script("napper", "sleep infinity &\ntrap exit TERM\n"
                                   "until grep -qx sleep /proc/$!/comm; do :; done\n"
                                   "touch $0.up; wait")
        unit = Unit(self, program, Type="exec", KillMode="mixed").do("start")
        wait_until_up(program)
        self.assertNotIn("killed-children", self.findings(unit.do("stop")))

    def test_an_exec_stop_that_signals_only_the_script(self):
        program = saver("unreached")
        unit = Unit(self, script("between", f"{program}\nexit"), Type="exec", KillMode="mixed",
                    ExecStop="kill -TERM $MAINPID")
        self.assert_saves(unit, program, False)
        self.mend(unit, "start-script", "fault", remaining=["start-script"])
        self.assert_saves(unit, program, True)

    def test_a_start_script_without_exec(self):
        program = saver("behind")
        unit = Unit(self, script("start", f"# no exec\n{program}\nexit"), Type="exec",
                    KillMode="mixed")
        self.assert_finds(unit, "start-script", "fault", "exec")
        unit.do("start")
        wait_until_up(program)
        self.assert_finds(unit, "start-script", "fault", "exec")
        unit.do("stop")
        self.assertFalse(has_saved(program))
        self.mend(unit, "start-script", "fault", remaining=["start-script"])
        self.assert_saves(unit, program, True)

    def test_a_script_that_passes_the_signal_on_is_no_fault(self):
        program = saver("trapped")
        start = script("traps", f"trap 'kill $!; wait' TERM\n{program} & wait")
        unit = Unit(self, start, Type="exec", KillMode="mixed")
        self.assertEqual(self.findings(unit), {})
        unit.do("start")
        wait_until_up(program)
        self.assertEqual(self.findings(unit), {})

    def test_children_that_are_killed(self):
        program = saver("worker")
        unit = Unit(self, "sh", "-c", f"{program} & exec sleep infinity", Type="exec",
                    KillMode="mixed")
        self.assert_saves(unit, program, False)
        self.mend(unit, "killed-children", "fault", "KillMode=mixed")
        self.assert_saves(unit, program, True)

    def test_children_that_are_stranded(self):
        program = saver("stray")
        unit = Unit(self, "sh", "-c", f"{program} & exec sleep infinity", Type="exec",
                    KillMode="process").do("start")
        self.addCleanup(unit.do, "kill", "--signal=KILL", check=False)
        wait_until_up(program)
        wait_for_exec(unit)
        self.assert_finds(unit, "stranded-children", "suggestion", "'stray'")
        unit.do("stop")
        self.mend(unit, "stranded-children", "suggestion", "left")

    def test_kill_mode_none(self):
        self.mend(Unit(self, *IDLE, Type="exec", KillMode="none"), "kill-mode", "fault")
        monitor = Unit(self, *IDLE, Type="exec", KillMode="none")
        add_drop_in(monitor, "[Unit]\nDefaultDependencies=no\n")
        self.assertEqual(self.findings(monitor), {})

    def test_an_exec_stop_that_does_not_wait(self):
        program = saver("quitter", "INT", seconds="infinity")
        unit = Unit(self, program, Type="exec", ExecStop="kill -s INT $MAINPID")
        self.assert_saves(unit, program, False)
        self.mend(unit, "exec-stop", "fault", "kill -s INT $MAINPID", "SIGTERM")
        self.assert_saves(unit, saver("quitter", "INT"), True)

    def test_the_proposed_wait_gives_up_on_a_program_that_outlives_the_signal(self):
        program = script("deaf", "trap '' QUIT\ntouch $0.up; exec sleep infinity")
        unit = Unit(self, program, Type="exec", ExecStop="kill -QUIT $MAINPID", TimeoutStopSec=0.2)
        self.mend(unit, "exec-stop", "fault")
        add_drop_in(unit, "[Service]\nTimeoutStopSec=infinity\n", "patient")
        unit.do("start")
        wait_until_up(program)
        self.assertEqual(unit.do("stop").result(), "success")

    def test_an_exec_stop_for_a_helper_is_left_alone(self):
        unit = Unit(self, *IDLE, Type="exec", ExecStop="-pkill -x nohelper")
        self.assertEqual(self.findings(unit), {})

    def test_an_exec_stop_that_kills(self):
        program = saver("victim")
        unit = Unit(self, program, Type="exec", ExecStop="kill -9 $MAINPID", KillMode="mixed")
        self.assert_saves(unit, program, False)
        self.mend(unit, "exec-stop", "fault", "kills")
        self.assert_saves(unit, program, True)

    def test_a_start_limit_that_has_left_a_service_down(self):
        unit = Unit(self, "false", Type="exec", Restart="always", RestartSec=0)
        use_default_start_limit(unit)
        unit.do("start", check=False)
        until(lambda: any("too quickly" in entry["MESSAGE"]
                          for entry in manager.journal(f"UNIT={unit.name}")), "the start limit")
        self.mend(unit, "start-limit", "fault", "has lately")

    def test_a_start_limit_that_could_leave_a_server_down(self):
        unit = Unit(self, *IDLE, Type="exec", Restart="always",
                    socket={"ListenStream": "127.0.0.1:8001"})
        use_default_start_limit(unit)
        run("systemctl", "start", f"{unit.stem}.socket", unit.name)
        self.mend(unit, "start-limit", "suggestion", "Restart=always")

    def test_a_crash_is_mentioned_and_is_no_fault(self):
        unit = Unit(self, "sh", "-c", "kill -SEGV $$", Type="exec", LimitCORE=0)
        unit.do("start", check=False).result()
        self.assertIsNone(self.assert_finds(unit, "last-run", "suggestion", "crashed")["drop_in"])


class WithGracewell(Case):
    def server(self, port, **settings):
        return Unit(self, HTTP_SERVER, "--listen", f"127.0.0.1:{port}",
                    **{**SAFE_SERVER, "ExecReload": "true", **settings})

    def test_notify_access(self):
        unit = Unit(self, PUPPET, Type="exec").do("start")
        until(lambda: unit.records("ready"), "the start")
        self.mend(unit, "notify-access", "fault", "Type=exec")

    def test_a_slow_stop_that_asks_for_time_is_no_fault(self):
        unit = Unit(self, PUPPET, "stop flush sleep=0.3").do("start").do("stop")
        add_drop_in(unit, "[Service]\nTimeoutStopSec=300ms\n", "low")
        self.mend(unit, "stop-timeout", "suggestion", "daemon-reload")

    def test_children_that_the_program_needs(self):
        unit = Unit(self, PUPPET, "main spawn=exec${IFS}sleep${IFS}infinity").do("start")
        (warning,) = until(lambda: unit.records("warning"), "the library's warning")
        self.assertIn(self.findings(unit)["kill-mode"]["problem"], warning["MESSAGE"])
        self.mend(unit, "kill-mode", "fault", "children")

    def test_a_program_that_could_upgrade(self):
        unit = self.server(8007, ExecReload="").do("start")
        until(lambda: unit.records("ready"), "the record of the start")
        self.mend(unit, "upgrade", "suggestion")

    def test_kill_signal(self):
        self.mend(Unit(self, PUPPET, KillSignal="SIGKILL").do("start"), "kill-signal", "fault")

    def test_a_wrapper_with_a_hook_needs_the_mixed_mode(self):
        unit = Unit(self, GRACEWELL, "run", "--before-stop", "true", "--", *IDLE)
        self.mend(unit, "kill-mode", "fault", "gracewell run")

    def test_an_exec_stop_that_bypasses_the_wrapper(self):
        program = script("daemon", "echo $$ >$0.pid; touch $0.up; exec sleep infinity")
        unit = Unit(self, "env", "A=1", GRACEWELL, "run", "--before-stop", f"touch {program}.saved",
                    "--", program, KillMode="mixed",
                    ExecStop=f"sh -c 'kill $$(cat {program}.pid); "
                             "while kill -0 $$MAINPID; do sleep 0.01; done'")
        self.assert_saves(unit, program, False)
        self.mend(unit, "bypassed-hooks", "fault", "--before-stop")
        self.assert_saves(unit, program, True)

    def test_a_wrapper_never_forks(self):
        self.mend(Unit(self, GRACEWELL, "run", "--", *IDLE, Type="forking"), "type", "fault")

    def test_a_wrapper_with_a_pid_file(self):
        self.mend(Unit(self, GRACEWELL, "run", "--", *IDLE, PIDFile="/run/a.pid"), "pid-file",
                  "fault", "--pid-file")

    def test_a_missing_store(self):
        unit = self.server(8002, FileDescriptorStoreMax=0).do("start")
        self.mend(unit, "store-size", "fault", "no descriptor store")
        unit.do("restart")
        with socket.create_connection(("127.0.0.1", 8002)) as client:
            for _ in range(2):
                client.sendall(b"GET /health HTTP/1.1\r\nHost: test\r\n\r\n")
                answer = b""
                while not answer.endswith(b"running\n") and (more := client.recv(1000)):
                    answer += more
                self.assertIn(b" 200 ", answer)
                unit.do("restart")

    def test_a_store_that_is_too_small(self):
        self.mend(self.server(8003, FileDescriptorStoreMax=1).do("start"), "store-size", "fault",
                  "FileDescriptorStoreMax=1 ")

    def test_a_store_that_is_just_large_enough_is_no_fault(self):
        unit = self.server(8020, FileDescriptorStoreMax=2).do("start")
        until(lambda: unit.show("NFileDescriptorStore") == "2", "the listener and the queue")
        self.assert_finds(unit, "store-size", "suggestion", "is taken")

    def test_a_store_with_no_room_for_connections_is_a_fault_before_any_stop(self):
        unit = Unit(self, SESSION_PUPPET, "--listen=127.0.0.1:8021", "--listen=127.0.0.1:8022",
                    **{**SAFE_SERVER, "FileDescriptorStoreMax": 2}).do("start")
        until(lambda: unit.records("warning"), "the library's warning")
        self.mend(unit, "store-size", "fault", "FileDescriptorStoreMax=2 ")
        add_drop_in(unit, "[Service]\nFileDescriptorStoreMax=3\n")
        unit.do("restart")
        until(lambda: unit.show("NFileDescriptorStore") == "3", "the listeners and the queue")
        self.assert_finds(unit, "store-size", "suggestion", "is taken")

    def test_a_failed_upgrade_is_not_taken_for_a_failed_service(self):
        link = Path("/run/http-server")
        link.symlink_to(HTTP_SERVER)
        unit = Unit(self, link, "--listen", "127.0.0.1:8023", KillMode="mixed",
                    ExecReload=f"{GRACEWELL} upgrade $MAINPID", **SAFE_SERVER).do("start")
        link.unlink()
        link.symlink_to("/bin/false")
        unit.do("reload", check=False)
        until(lambda: unit.records("upgrade-ended"), "the upgrade to fail")
        self.assert_finds(unit, "last-run", "suggestion", "The last upgrade failed")

    if manager.version() >= 254:
        def test_a_store_that_is_not_preserved(self):
            self.mend(self.server(8004, FileDescriptorStorePreserve="no").do("start"),
                      "store-preserve", "fault")

    def test_a_server_under_the_default_start_limit(self):
        unit = self.server(8005)
        use_default_start_limit(unit)
        self.mend(unit.do("start"), "start-limit", "fault")
        for _ in range(6):
            unit.do("restart")

    def test_a_server_that_is_not_restarted(self):
        self.mend(self.server(8006, Restart="no").do("start"), "restart", "suggestion")


class Output(Case):
    def test_every_running_service_comes_worst_first(self):
        Unit(self, *IDLE, name="a-fine", Type="exec").do("start")
        Unit(self, *IDLE, name="b-odd", Type="exec", ExecStop="kill $MAINPID").do("start")
        Unit(self, *IDLE, name="c-bad", Type="exec", ExecStop="kill -INT $MAINPID").do("start")
        Unit(self, *IDLE, name="d-stopped", Type="exec", KillMode="none")
        names = [json.loads(line)["unit"] for line in check("--json").stdout.splitlines()]
        self.assertEqual(names[:3], ["c-bad.service", "b-odd.service", "a-fine.service"])
        self.assertNotIn("d-stopped.service", names)

        result = check()
        self.assertEqual((result.returncode, result.stderr), (1, ""))
        self.assertRegex(result.stdout, r"(?s)^c-bad.service: 1 fault\n.*systemctl edit c-bad"
                                        r".*\nb-odd.service: 1 suggestion \(exec-stop\)\n"
                                        r".*: 1 with faults, 1 with only suggestions.\n$")
        self.assertEqual(check("b-odd", "a-fine").returncode, 0)

    def test_the_printed_drop_in_can_be_pasted(self):
        unit = Unit(self, *IDLE, Type="exec", ExecStop="kill -INT $MAINPID")
        add_drop_in(unit, "".join(re.findall(r"(?m)^ {8}.*\n", check(unit.name).stdout)))
        self.assertIn("nothing to change", check(unit.name).stdout)

    def test_names_are_read_as_systemctl_reads_them(self):
        Unit(self, *IDLE, name="web@1", Type="exec")
        (UNITS / "real.service").write_text("[Service]\nExecStart=sleep infinity\n")
        (UNITS / "alias.service").symlink_to("real.service")
        run("systemctl", "daemon-reload")
        for words, name in ((["web@1"], "web@1"), ([" web@1.service\r"], "web@1"),
                            (["web@"], "web@1"), (["web@.service"], "web@1"), (["w*"], "web@1"),
                            (["web@1.*"], "web@1"), (["alias", "real"], "real")):
            self.assertEqual(json.loads(check("--json", *words).stdout)["unit"], f"{name}.service")

    def test_a_template_with_no_instance_is_checked_itself(self):
        (UNITS / "idle@.service").write_text("[Service]\nExecStart=sleep %i\nKillMode=none\n")
        result = check("idle@", "idle@.service")
        self.assertEqual((result.returncode, result.stderr), (1, ""))
        self.assertEqual(result.stdout.count("systemctl edit idle@.service"), 1)

    def test_what_cannot_be_checked_is_named(self):
        (UNITS / "hidden.service").symlink_to("/dev/null")
        (UNITS / "broken.service").write_text("[Service]\nType=simple\n")
        fine = Unit(self, *IDLE, Type="exec")
        for word, reason in (("typo", "not known"), ("hidden", "masked"), ("x*", "matches no"),
                             ("broken", "cannot be loaded"), ("dbus.socket", "not a service"),
                             ("typo@", "'typo@.service' is not known"),
                             ("./a.service", "is a path"), ("", "not the name"),
                             ("a" * 100_000, "not the name"), (b"\xff", "not the name")):
            result = check(word, fine.name)
            self.assertEqual(result.returncode, 2, word)
            self.assertIn(reason, result.stderr)
            self.assertIn(fine.name, result.stdout)
        self.assertIn("is systemd running for this user", check("--user").stderr)

    def test_the_text_of_a_unit_stays_text(self):
        unit = Unit(self, *IDLE, Type="exec",
                    ExecStop="kill $MAINPID " + quote("\x1b[2J\n[Unit]\u202e"))
        for result in (check(unit.name), check("--json", unit.name), check("\x1b[2J")):
            self.assertIn("x1b[2J", result.stdout + result.stderr)
            self.assertNotRegex(result.stdout + result.stderr, "\x1b|\u202e|\n.Unit")

    def test_a_user_checks_their_own_units(self):
        unit = Unit(self, *IDLE, user=True, Type="exec", KillMode="none")
        self.assert_finds(unit, "kill-mode", "fault")
        self.assertIn("systemctl --user edit", check("--user", unit.name, prefix=AS_USER).stdout)

    def test_any_user_checks_the_settings_of_a_system_unit(self):
        unit = Unit(self, *IDLE, Type="exec", KillMode="none")
        result = check(unit.name, prefix=AS_USER)
        self.assertEqual(result.returncode, 1)
        self.assertIn("run as root", result.stderr)

    def test_a_change_that_the_manager_has_not_read_is_mentioned(self):
        unit = Unit(self, *IDLE, Type="exec").do("start")
        os.utime(UNITS / unit.name, (0, 2**32))
        self.addCleanup(os.utime, UNITS / unit.name)
        self.assertIn("daemon-reload", check(unit.name).stderr)

    def test_it_changes_nothing(self):
        def state():
            return (unit.show("InvocationID"), unit.show("ActiveState"), os.listdir(UNITS),
                    os.listdir("/etc/systemd/system"))

        unit = Unit(self, *IDLE, Type="exec", ExecStop="kill -INT $MAINPID").do("start")
        before = state()
        self.assertEqual(check().returncode, 1)
        self.assertEqual(state(), before)

    def test_the_manuals_have_every_rule(self):
        sources = [*SOURCE.glob("src/manager/*-rules.c"), *SOURCE.glob("src/cli/check/*.c")]
        rules = {rule for path in sources
                 for rule in re.findall(r'(?:rule\[\] = |finding_new \(\s*)"(.+?)"',
                                        path.read_text())}
        self.assertIn("kill-mode", rules)
        page = (SOURCE / "src/cli/check/gracewell-check.1").read_text().replace("\\-", "-")
        self.assertEqual(set(re.findall(r"(?m)^\.B ([a-z][-a-z]+)$",
                                        page[page.index(".SH RULES"):])), rules)
        table = (SOURCE / "docs/check.md").read_text().partition("## Rules")[2].partition("## ")[0]
        self.assertEqual(set(re.findall(r"(?m)^\| `(.+?)` \|", table)), rules)


if __name__ == "__main__":
    manager.main()
