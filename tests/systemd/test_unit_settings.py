"""A process reads the effective settings of its own unit, wherever the manager can be reached."""

import os
import signal
import socket
import unittest
from pathlib import Path

import manager
from harness import BUILD
from manager import AS_USER, Unit, run

ASK = BUILD / "tests/support/ask-unit"
INFINITY = str(2**63 - 1)


def parse(output):
    return dict(line.split("=", 1) for line in output.splitlines())


def ask_in_service(*properties):
    return parse(run("systemd-run", "--quiet", "--pipe", "--wait",
                     *(f"--property={each}" for each in properties), ASK))


class Case(unittest.TestCase):
    def assert_has(self, answer, **expected):
        self.assertEqual({key: answer.get(key) for key in expected},
                         {key: str(value) for key, value in expected.items()}, answer)


class Values(Case):
    def test_every_setting_of_a_service_with_a_drop_in(self):
        folder = Path("/run/systemd/system/odd\\x2dname.service.d")
        folder.mkdir(parents=True)
        (folder / "a.conf").write_text("[Unit]\nStartLimitIntervalSec=7\nStartLimitBurst=9\n"
                                       "[Service]\nTimeoutStopSec=10min\n")
        unit = Unit(self, ASK, name="odd\\x2dname", socket={"ListenStream": "@odd"}, Type="exec",
                    StandardOutput="file:/tmp/answer", TimeoutStopSec=1, TimeoutStartSec="infinity",
                    KillMode="mixed", KillSignal="SIGINT", RestartKillSignal="SIGQUIT",
                    FinalKillSignal="SIGABRT", SendSIGHUP="yes", SendSIGKILL="no",
                    NotifyAccess="all", SuccessExitStatus="143 7 SIGUSR1", Restart="on-abort",
                    RestartSec="2s", WorkingDirectory="-/var/run", FileDescriptorStoreMax=12,
                    ExecReload="/bin/kill -HUP $MAINPID",
                    ExecStop=["/bin/true 'a b'", "@/bin/true other c"])
        unit.do("start").result()
        self.assert_has(
            parse(Path("/tmp/answer").read_text()), name=unit.name, is_service=1, is_user=0,
            stop_timeout=600_000_000, start_timeout=INFINITY, kill_mode=1, kill_signal=2,
            restart_kill_signal=3, final_kill_signal=6, send_sighup=1, send_sigkill=0, type="exec",
            notify_access=3, main_pid=unit.show("ExecMainPID"),
            success_statuses="7;143;", success_signals=f"{signal.SIGUSR1.value};",
            working_directory="/var/run", restart="on-abort", restart_delay=2_000_000,
            start_limit_interval=7_000_000, start_limit_burst=9, has_socket_unit=1, store_max=12,
            store_count=0, store_preserve=1, exec_start=f"{ASK};",
            exec_reload="/bin/kill|-HUP|$MAINPID;", exec_stop="/bin/true|a b;/bin/true|c;")

    def test_how_a_service_ends_and_logs(self):
        answer = ask_in_service("TimeoutStopFailureMode=abort", "ExitType=cgroup",
                                "PIDFile=/run/a.pid", "SyslogIdentifier=shop", "SyslogLevel=err",
                                "SyslogLevelPrefix=no")
        self.assert_has(answer, stop_failure_mode="abort", exit_type="cgroup", remain_after_exit=0,
                        pid_file="/run/a.pid", syslog_identifier="shop", syslog_priority=27,
                        syslog_level_prefix=0, standard_output="journal", standard_error="inherit")

    def test_a_stop_is_told_from_a_restart(self):
        unit = Unit(self, "sleep", "infinity", Type="exec", ExecStop=f"sh -c '{ASK} >/tmp/job'")
        unit.do("start")
        for verb in ("restart", "stop"):
            unit.do(verb)
            self.assertEqual(parse(Path("/tmp/job").read_text())["job"], verb)

    def test_a_scope(self):
        answer = parse(run("systemd-run", "--quiet", "--scope", "--unit=job",
                           "--property=TimeoutStopSec=3", ASK))
        self.assert_has(answer, name="job.scope", is_service=0, stop_timeout=3_000_000,
                        notify_access=0, main_pid=0, type="", start_timeout=INFINITY)

    if manager.version() >= 254:
        def test_the_settings_of_newer_managers(self):
            answer = ask_in_service("FileDescriptorStorePreserve=no")
            self.assert_has(answer, store_preserve=0)


class Routes(Case):
    def stop_bus(self):
        run("systemctl", "stop", "dbus.socket", "dbus.service")
        self.addCleanup(run, "systemctl", "start", "dbus.socket")

    def test_root_needs_no_bus(self):
        self.stop_bus()
        unit = Unit(self, ASK, Type="oneshot", TimeoutStopSec=3, CapabilityBoundingSet="",
                    StandardOutput="file:/tmp/root").do("start")
        self.assert_has(parse(Path("/tmp/root").read_text()), name=unit.name,
                        stop_timeout=3_000_000)

    def test_a_sandboxed_user_asks_over_each_bus(self):
        for daemon in manager.BUSES:
            manager.start_bus(daemon)
            answer = ask_in_service("User=tester", "TimeoutStopSec=3", "PrivateUsers=yes",
                                    "ProtectProc=invisible", "ProtectSystem=strict",
                                    "PrivateNetwork=yes", "SystemCallFilter=@system-service",
                                    "SystemCallErrorNumber=EPERM", "Environment=LSAN_OPTIONS="
                                    "detect_leaks=0")
            self.assert_has(answer, stop_timeout=3_000_000, is_user=0)

    def test_a_user_unit_needs_no_bus_and_no_environment(self):
        unit = Unit(self, "env", "-i", ASK, user=True, Type="oneshot", TimeoutStopSec=3,
                    StandardOutput="file:/tmp/user").do("start")
        self.assert_has(parse(Path("/tmp/user").read_text()), name=unit.name, is_user=1,
                        stop_timeout=3_000_000, job="start")

    def test_a_user_unit_whose_control_group_is_hidden(self):
        run("systemctl", "start", "user@1000.service")
        answer = parse(run("systemd-run", "--quiet", "--scope", "sh", "-c", """
            manager=/sys/fs/cgroup$(systemctl show -P ControlGroup user@1000.service)
            echo $$ >"$manager/init.scope/cgroup.procs"
            exec unshare --cgroup "$@" """, "sh", *AS_USER, ASK))
        self.assert_has(answer, name="init.scope", is_user=1)

    def test_a_user_with_no_bus_is_told_at_once(self):
        self.stop_bus()
        self.assertRegex(run(*AS_USER, ASK), "^ERROR=Cannot ask the service manager")

    def test_a_bus_that_never_answers_costs_only_the_timeout(self):
        self.stop_bus()
        path = Path("/run/dbus/system_bus_socket")
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as mute:
            mute.bind(str(path))
            mute.listen()
            os.chmod(path, 0o666)
            self.assertIn("timed out", run(*AS_USER, ASK, 50_000))


if __name__ == "__main__":
    manager.main()
