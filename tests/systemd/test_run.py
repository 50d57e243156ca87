"""gracewell run under real managers, with Debian's Redis, nginx, PostgreSQL and gunicorn."""

import http.client
import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import manager
import test_units
from comparison import NO_BUS
from harness import BUILD, PATIENCE
from manager import Unit, run, until

GRACEWELL = BUILD / "src/cli/gracewell"

NGINX_CONF = """user root; pid {0}/pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0};
  uwsgi_temp_path {0}; scgi_temp_path {0};
  server {{
    listen 127.0.0.1:8080; root {0};
    location /slow {{ limit_rate 200k; }}
    location /version {{ return 200 "{1}"; }}
  }}
}}"""

GUNICORN_APP = """import time
def app(environ, start_response):
    start_response("200 OK", [])
    yield b"began\\n"
    time.sleep(0.5)
    yield b"ended\\n"
"""


def wrap(test, *argv, **service):
    return Unit(test, GRACEWELL, "run", *argv, **{"KillMode": "mixed", **service})


def audit(unit):
    run("journalctl", "--sync")
    return json.loads(run(GRACEWELL, "audit", "--json", unit.name))


class Managers(unittest.TestCase):
    def test_a_slow_stop_outlives_timeout_stop_sec(self):
        units = [wrap(self, "--before-stop", "sleep 2.2", "--after-stop", "sleep 2.3", "sh", "-c",
                      "sleep 1000 & trap 'kill $!; sleep 2.2; exit 0' TERM; wait",
                      user=user, TimeoutStopSec=2).do("start") for user in (False, True)]
        for unit in units:
            unit.do("stop", "--no-block")
        for unit in units:
            self.assertEqual(unit.result(), "success")
            self.assertEqual([(record["STAGE"], record["HOOK"], record["OUTCOME"])
                              for record in unit.records("hook-ended")],
                             [("start", "sh", "clean"), ("pre-stop", "sleep 2.2", "clean"),
                              ("drain", "sh", "clean"), ("stop", "sleep 2.3", "clean")])
            self.assertNotIn("KillMode", "".join(unit.messages()))

    def test_a_slow_start_outlives_timeout_start_sec(self):
        unit = wrap(self, "--ready-when", "test -e /run/slow", "sh", "-c",
                    "sleep 2.3; touch /run/slow; exec sleep 1000", TimeoutStartSec=2).do("start")
        self.assertEqual(unit.show("SubState"), "running")

    def test_a_notification_that_notify_access_rules_out_gets_one_warning(self):
        program = """
import os, socket
sock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
sock.connect(os.environ["NOTIFY_SOCKET"].replace("@", chr(0)))
if child := os.fork(): os.waitpid(child, 0)
sock.send(b"READY=1"); sock.send(b"READY=1")
heard, barrier = os.pipe()
socket.send_fds(sock, [b"BARRIER=1"], [barrier]); os.close(barrier); os.read(heard, 1)"""
        unit = wrap(self, "--notify", sys.executable, "-c", program).do("start")
        self.assertEqual(unit.result(), "success")
        self.assertEqual("".join(unit.messages()).count("set NotifyAccess=all"), 1)

    def test_the_exit_status_and_the_audit(self):
        for status, result, verdict in ((0, "success", "clean"), (7, "exit-code", "failed")):
            unit = wrap(self, "sh", "-c", f"exit {status}").do("start")
            self.assertEqual((unit.result(), unit.show("ExecMainStatus")), (result, str(status)))
            self.assertEqual(audit(unit)["verdict"], verdict)

    def test_commands_are_found_as_the_manager_finds_them(self):
        unit = wrap(self, "--after-stop", "true", "printenv", "PATH",
                    Environment="PATH=/opt/app/bin").do("start")
        self.assertEqual(unit.result(), "success")

    def test_a_crash_is_recorded_as_a_signal(self):
        unit = wrap(self, "sh", "-c", "kill -SEGV $$", LimitCORE=0).do("start")
        self.assertEqual((unit.result(), unit.show("ExecMainStatus")), ("signal", "11"))
        self.assertEqual(unit.records("exit")[0]["EXIT_SIGNAL"], "SIGSEGV")
        self.assertEqual(audit(unit)["verdict"], "crashed")

    def test_143_is_a_clean_stop(self):
        unit = wrap(self, "--notify", "sh", "-c",
                    "sleep 1000 & trap 'exit 143' TERM; systemd-notify --ready; wait",
                    NotifyAccess="all").do("start").do("stop")
        self.assertEqual((unit.result(), audit(unit)["verdict"]), ("success", "clean"))

    def test_the_programs_watchdog_does_not_cut_the_after_stop_commands(self):
        unit = wrap(self, "--after-stop", "sleep 2.5", "sh", "-c",
                    "systemd-notify WATCHDOG=1 WATCHDOG_USEC=2000000", NotifyAccess="all")
        self.assertEqual(unit.do("start").result(), "success")

    def test_hooks_get_extra_time_while_the_program_feeds_the_watchdog(self):
        unit = wrap(self, "--notify", "--before-stop", "sleep 2.5", "sh", "-c",
                    "systemd-notify --ready WATCHDOG=1; exec sleep 1000", NotifyAccess="all",
                    WatchdogSec=60, TimeoutStopSec=2).do("start").do("stop")
        self.assertEqual(unit.result(), "success")

    def test_a_killed_leftover_is_named_and_not_clean(self):
        # The program has the same timeout to die in, and must not be killed too.
        unit = wrap(self, "--kill-timeout", "2s", "sh", "-c",
                    "trap '' TERM; tail -f /dev/null & trap - TERM; touch /run/up; exec sleep 1000")
        unit.do("start")
        until(Path("/run/up").exists, "the worker")
        self.assertEqual(unit.do("stop").result(), "success")
        self.assertEqual(unit.records("exit")[0]["OUTCOME"], "timeout")
        self.assertNotEqual(audit(unit)["verdict"], "clean")
        self.assertIn("tail", json.dumps(audit(unit)))

    def test_the_default_kill_mode_gets_one_warning_if_it_defeats_a_hook(self):
        for hook, settings, count in (("--before-stop", {}, 1), ("--after-stop", {}, 0),
                                      ("--before-stop", {"user": True}, 1),
                                      ("--before-stop", NO_BUS, 1)):
            unit = wrap(self, hook, "true", "sleep", "1000", KillMode="control-group",
                        **settings).do("start").do("stop")
            self.assertEqual(unit.result(), "success")
            self.assertIn("true", [record["HOOK"] for record in unit.records("hook-ended")])
            self.assertEqual("".join(unit.messages()).count("Set KillMode=mixed"), count)

    def test_output_is_logged_as_it_would_be_without_us(self):
        def logged(*wrapper, **settings):
            unit = Unit(self, *wrapper, "sh", "-c", 'echo one; echo "<3>two" >&2; '
                        '[ $JOURNAL_STREAM = $(stat -Lc %d:%i /proc/$$/fd/2) ] && echo three; '
                        'journalctl --sync',
                        Type="oneshot", **settings).do("start")
            return [[entry[key] for key in ("MESSAGE", "SYSLOG_IDENTIFIER", "PRIORITY", "_COMM")]
                    + [entry.get("SYSLOG_FACILITY")]
                    for entry in manager.journal(f"_SYSTEMD_UNIT={unit.name}", "_TRANSPORT=stdout")]

        for settings in ({}, {"SyslogIdentifier": "mine"},
                         {"SyslogLevel": "notice", "SyslogFacility": "local3",
                          "SyslogLevelPrefix": "no"}):
            plain = logged(**settings)
            self.assertEqual(len(plain), 3)
            # On a busy machine the settings can come too late, and the tag is then ours.
            until(lambda: logged(GRACEWELL, "run", **settings) == plain, f"{plain}")

    def test_behind_a_start_script(self):
        unit = Unit(self, "sh", "-c", 'trap : QUIT; "$@"; exit', "-", GRACEWELL, "run",
                    "--after-stop", "touch /run/after", "sleep", "1000", NotifyAccess="all",
                    KillSignal="SIGQUIT", LimitCORE=0).do("start").do("stop")
        self.assertEqual((unit.result(), unit.records("exit")[0]["SIGNAL"]), ("success", "SIGQUIT"))
        self.assertTrue(Path("/run/after").exists())

    def test_late_settings_still_decide_whether_the_program_has_ended(self):
        def answer_late():
            """Returns None if a busy machine has used up the wrapper's patience."""
            folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
            folder.chmod(0o777)
            unit = wrap(self, "sh", "-c", "sleep 2 && touch finished & touch forked", Type="exec",
                        ExitType="cgroup", User="tester", WorkingDirectory=folder)
            run("systemctl", "start", "dbus.service")
            run("systemctl", "kill", "--signal=STOP", "dbus.service")
            began = time.monotonic()
            try:
                unit.do("start")
                until((folder / "forked").exists, "the program to fork")
                time.sleep(0.3)  # Longer than it waits for a daemon to make its session.
            finally:
                run("systemctl", "kill", "--signal=CONT", "dbus.service")
            return (unit, folder) if time.monotonic() - began < 1.2 else None

        unit, folder = until(answer_late, "an attempt that is in time")
        self.assertEqual(unit.result(), "success")
        self.assertTrue((folder / "finished").exists())

    def test_a_bus_that_does_not_answer_holds_up_nothing(self):
        unit = wrap(self, "--before-stop", "true", "sleep", "1000", KillSignal="SIGQUIT",
                    User="tester", LimitCORE=0)
        run("systemctl", "start", "dbus.service")
        run("systemctl", "kill", "--signal=STOP", "dbus.service")
        self.addCleanup(run, "systemctl", "kill", "--signal=CONT", "dbus.service")
        began = time.monotonic()
        self.assertEqual(unit.do("start").do("stop").result(), "success")
        self.assertLess(time.monotonic() - began, 20, "it waited for the call to time out")
        self.assertIn("true", [record["HOOK"] for record in unit.records("hook-ended")])

    def test_a_program_that_links_the_library(self):
        unit = wrap(self, "--notify", BUILD / "examples/http-server", "--listen", "127.0.0.1:8081",
                    FileDescriptorStoreMax=16).do("start")
        client = http.client.HTTPConnection("127.0.0.1", 8081, timeout=PATIENCE)
        self.addCleanup(client.close)
        for verb in ("restart", "stop"):
            client.request("GET", "/health")
            self.assertEqual(client.getresponse().read().strip(), b"running")
            unit.do(verb)
        self.assertEqual(unit.result(), "success")

        unit = wrap(self, "--notify", "--before-stop",
                    f"sh -c '! {GRACEWELL} upgrade $GRACEWELL_PROGRAM_PID 2>/run/refusal'",
                    BUILD / "examples/http-server", "--listen", "127.0.0.1:8081")
        self.assertEqual(unit.do("start").do("stop").result(), "success")
        self.assertIn("gracewell run", Path("/run/refusal").read_text())

        unit = wrap(self, "--notify", "--kill-timeout", "2s", BUILD / "examples/slow-stop", "3",
                    TimeoutStopSec=2).do("start").do("stop")
        self.assertEqual(unit.result(), "success")

    def test_socket_activation(self):
        unit = wrap(self, sys.executable, "-c", """
import os, socket
assert int(os.environ["LISTEN_PID"]) == os.getpid()
listener = socket.socket(fileno=3)
while True:
    listener.accept()[0].send(os.environ["LISTEN_FDNAMES"].encode())""",
                    socket={"ListenStream": "/run/wrapped", "FileDescriptorName": "door"})
        unit.systemctl("start", f"{unit.stem}.socket")
        for _ in range(2):
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(PATIENCE)
                client.connect("/run/wrapped")
                self.assertEqual(client.recv(9), b"door")
            self.assertEqual(unit.do("stop").result(), "success")


class Scripts(unittest.TestCase):
    """Shell scripts that leave processes behind. Each runs in a folder of its own."""

    # Writes its PID to the file `up`, and creates `saved` when it is stopped.
    DAEMON = "sh -c 'sleep 1000 & trap \"touch saved; exit\" TERM; echo $$ >up; wait'"

    def make(self, script, *options, **settings):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)
        path = self.folder / "start"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return wrap(self, *options, path, WorkingDirectory=self.folder, **settings)

    def read_pid(self, name="up"):
        path = self.folder / name
        return until(lambda: path.exists() and path.read_text().strip(), name)

    def wait_for_message(self, unit, text):
        until(lambda: text in "".join(unit.messages()), repr(text))

    def assert_serves_until_stopped(self, unit):
        self.read_pid()
        self.assertEqual((unit.show("SubState"), (self.folder / "saved").exists()),
                         ("running", False))
        self.assertEqual(unit.do("stop").result(), "success")
        self.assertTrue((self.folder / "saved").exists())
        self.assertEqual([unit.records("exit")[0][key] for key in ("REASON", "OUTCOME")],
                         ["signal", "clean"])

    def test_a_daemon_that_nobody_named_is_followed_with_a_warning(self):
        for script, settings in ((f"nohup {self.DAEMON} &", {}),
                                 (f"nohup {self.DAEMON} &", NO_BUS),
                                 (f"nohup {self.DAEMON} & sleep 1", {"Restart": "on-failure"}),
                                 (f"sleep 5.1; setsid {self.DAEMON} &", {})):
            with self.subTest(script=script, settings=settings):
                unit = self.make(script, **settings).do("start")
                self.wait_for_message(unit, f"(PID {self.read_pid()}) is taken for its daemon")
                self.assert_serves_until_stopped(unit)

    def test_a_daemon_outlives_an_older_process_that_was_taken_for_it(self):
        unit = self.make(f"mkfifo gate; cat gate & {self.DAEMON} &").do("start")
        self.wait_for_message(unit, "is taken for its daemon")
        pid = self.read_pid()
        (self.folder / "gate").write_text("")
        self.wait_for_message(unit, f"(PID {pid}) is taken for its daemon")
        self.assert_serves_until_stopped(unit)

    def test_a_converted_forking_unit_is_started_once_its_daemon_is_up(self):
        # A script that exits after the start is over would count as the program's end.
        script = f"(while [ -e /proc/$$ ]; do sleep 0.02; done; sleep 0.3; exec {self.DAEMON}) &"
        for option in ("--pid-file=up", "--ready-when=test -s up"):
            for settings in ({"Restart": "always"}, {"RemainAfterExit": "yes"}):
                with self.subTest(option=option, settings=settings):
                    unit = self.make(script, option, **settings)
                    unit.do("start")
                    self.assertTrue((self.folder / "up").exists())
                    self.assert_serves_until_stopped(unit)

    def test_a_converted_forking_unit_fails_to_start_if_its_script_does(self):
        for option in ("--pid-file=up", "--ready-when=test -s up"):
            unit = self.make("sleep 0.3; exit 3", option)
            self.assertRaises(AssertionError, unit.do, "start")
            self.assertEqual((unit.result(), unit.show("ExecMainStatus")), ("exit-code", "3"))

    def test_a_relative_pid_file_is_found_where_the_manager_would_look(self):
        for user, runtime in ((False, "/run"), (True, "/run/user/1000")):
            unit = self.make(f"{self.DAEMON} & echo $! >{runtime}/relative.pid",
                             "--pid-file", "relative.pid", user=user)
            self.assert_serves_until_stopped(unit.do("start"))

    def test_a_helper_does_not_hold_off_a_restart(self):
        for helper in ("setsid sleep 1000", "sleep 1000"):
            unit = self.make(f"[ -e helper ] && exec {self.DAEMON}; "
                             f"{helper} & echo $! >helper; sleep 1", Restart="always").do("start")
            self.read_pid()
            self.assertEqual(unit.show("NRestarts"), "1")
            self.wait_for_message(unit, f"sleep (PID {self.read_pid('helper')}) is not taken for")

    def test_leftovers_do_not_hold_up_a_restart(self):
        for status in (1, 0):
            unit = self.make(f"[ -e helper ] && exec {self.DAEMON}; trap '' TERM; "
                             f"sleep 1000 & echo $! >helper; sleep 1; exit {status}",
                             Restart="always", TimeoutStopSec="1h").do("start")
            self.read_pid()
            self.assertEqual([record["GRACEWELL_PROCESS_PID"] for record in manager.journal(
                f"_SYSTEMD_UNIT={unit.name}", "GRACEWELL_EVENT=process-killed")],
                [self.read_pid("helper")])
            self.assertNotEqual(unit.records("exit")[0]["OUTCOME"], "clean")

    def test_leftovers_keep_their_time_after_a_stop_signal_or_with_a_kill_timeout(self):
        slow = self.DAEMON.replace("touch", "sleep 3.5; touch")
        for name, options in (("TERM", []), ("KILL", ["--kill-timeout=1h"])):
            unit = self.make(f"echo $$ >script; {slow}; exit", *options).do("start")
            self.read_pid()
            run("kill", f"-{name}", self.read_pid("script"))
            unit.result()
            self.assertTrue((self.folder / "saved").exists(), name)

    def test_an_exec_stop_that_bypasses_the_hooks_gets_a_warning(self):
        # It waits for the wrapper, so that the manager's signal cannot come first.
        exec_stop = "sh -c 'kill $$(cat up); while kill -0 $$MAINPID; do sleep 0.05; done; true'"
        for option, verb, count in (("--before-stop=true", "stop", 1),
                                    ("--stop-delay=1h", "restart", 1),
                                    ("--after-stop=true", "stop", 0),
                                    ("--before-stop=true", None, 0)):
            unit = self.make(f"exec {self.DAEMON}", option, ExecStop=exec_stop).do("start")
            pid = self.read_pid()
            if verb:
                unit.do(verb)
            else:
                run("kill", pid)
                unit.result()
            self.assertEqual("".join(unit.messages()).count("ExecStop= stopped start"), count)
            if verb == "restart":
                until(lambda: self.read_pid() != pid, "the next run")

    def test_a_oneshot_unit_keeps_its_type(self):
        settings = {"Type": "oneshot", "NotifyAccess": "main"}
        unit = self.make("sleep 1000 & sleep 0.3", "--after-stop", "touch after", **settings)
        self.assertEqual(unit.do("start").show("SubState"), "dead")
        self.assertTrue((self.folder / "after").exists())

        unit = self.make("sleep 0.3; exit 3", **settings)
        self.assertRaises(AssertionError, unit.do, "start")
        self.assertEqual((unit.result(), unit.show("ExecMainStatus")), ("exit-code", "3"))


class Daemons(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_shipped_redis_unit(self):
        unit = "gracewell-redis.service"
        run("systemctl", "start", "user@1000.service")
        for kind, runtime in (("system", "/run"), ("user", "/run/user/1000")):
            systemctl = [*test_units.COMMANDS[kind], "systemctl", f"--{kind}"]
            cli = ["redis-cli", "-s", f"{runtime}/gracewell-redis/socket"]
            test_units.install(kind)
            test_units.Units.adjust(self, kind, unit)
            run(*systemctl, "daemon-reload")
            run(*systemctl, "start", unit)
            run(*cli, "set", "kept", kind)
            with subprocess.Popen([*cli, "subscribe", "lifecycle"], stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL, text=True) as subscriber:
                subscriber.stdout.readline()
                run(*systemctl, "restart", unit)
                self.assertIn("stopping", subscriber.stdout.read())
            self.assertEqual(run(*cli, "get", "kept"), f"{kind}\n")
            run(*systemctl, "stop", unit)
        self.assertEqual([record["GRACEWELL_OUTCOME"] for record in manager.journal(
            f"GRACEWELL_UNIT={unit}", "GRACEWELL_EVENT=exit")], ["clean"] * 4)

    def test_redis_speaking_sd_notify(self):
        path = self.folder / "socket"
        unit = wrap(self, "--notify", "redis-server", "--supervised", "systemd", "--port", "0",
                    "--unixsocket", path, "--dir", self.folder).do("start")
        self.assertEqual(run("redis-cli", "-s", path, "ping"), "PONG\n")
        unit.wait_for("StatusText", "Ready to accept connections")
        run("redis-cli", "-s", path, "shutdown")
        self.assertEqual(unit.result(), "success")
        self.assertEqual(unit.records("exit")[0]["REASON"], "finished")

    def test_nginx_reloads_and_finishes_its_downloads(self):
        conf, url = self.folder / "nginx.conf", "http://127.0.0.1:8080"
        conf.write_text(NGINX_CONF.format(self.folder, "one"))
        (self.folder / "slow").write_bytes(bytes(400_000))
        unit = wrap(self, "--signal", "QUIT", "--ready-when", f"curl -f {url}/version",
                    "nginx", "-g", "daemon off;", "-e", "stderr", "-c", conf,
                    ExecReload="kill -HUP $MAINPID")
        unit.do("start")
        self.assertEqual(run("curl", f"{url}/version"), "one")
        conf.write_text(NGINX_CONF.format(self.folder, "two"))
        unit.do("reload")
        until(lambda: run("curl", f"{url}/version") == "two", "the reload")

        with subprocess.Popen(["curl", "-sN", f"{url}/slow"], stdout=subprocess.PIPE) as download:
            first = download.stdout.read(1)
            unit.do("stop", "--no-block")
            self.assertEqual(len(first + download.stdout.read()), 400_000)
        self.assertEqual(unit.result(), "success")
        self.assertNotIn("leftover", "".join(unit.messages()))

    def test_nginx_as_a_daemon_is_followed_through_a_binary_upgrade(self):
        conf, url = self.folder / "nginx.conf", "http://127.0.0.1:8080"
        pid_file = self.folder / "pid"
        conf.write_text(NGINX_CONF.format(self.folder, "one"))
        unit = wrap(self, "--ready-when", f"curl -f {url}/version", "--pid-file", pid_file,
                    "/usr/sbin/nginx", "-e", "stderr", "-c", conf, KillSignal="SIGQUIT",
                    ExecReload="kill -USR2 $MAINPID").do("start")
        old = pid_file.read_text()
        unit.do("reload")
        until(lambda: run("cat", pid_file, check=False) not in ("", old), "a new master")
        run("kill", "-QUIT", old.strip())
        until(lambda: not Path("/proc", old.strip()).exists(), "the old master to exit")
        self.assertEqual(run("curl", f"{url}/version"), "one")
        self.assertEqual(unit.do("stop").result(), "success")
        self.assertEqual([unit.records("exit")[0][key] for key in ("SIGNAL", "OUTCOME")],
                         ["SIGQUIT", "clean"])
        self.assertFalse(pid_file.exists())

    def test_nginx_as_a_daemon_with_no_options(self):
        conf = self.folder / "nginx.conf"
        conf.write_text(NGINX_CONF.format(self.folder, "one"))
        unit = wrap(self, "nginx", "-e", "stderr", "-c", conf).do("start")
        until(lambda: run("curl", "http://127.0.0.1:8080/version", check=False) == "one", "nginx")
        time.sleep(0.3)  # Long enough to have been killed.
        self.assertEqual(unit.show("SubState"), "running")
        self.assertEqual(unit.do("stop").result(), "success")

    def test_postgresql_gets_a_fast_shutdown_with_a_client_connected(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        data = self.folder / "data"
        os.chown(self.folder, 1000, 1000)
        run(*manager.AS_USER, programs / "initdb", "--no-sync", "--no-locale", data, cwd="/")
        psql = [programs / "psql", "-XAt", "-h", self.folder, "-U", "tester", "postgres"]
        unit = wrap(self, "--notify", "--before-stop",
                    shlex.join(map(str, [*psql, "-c", "create table goodbye ()"])),
                    "--after-stop", f"{programs}/pg_controldata {data}",
                    programs / "postgres", "-D", data, "-k", self.folder, "-h", "", "-F",
                    User="tester", KillSignal="SIGINT", TimeoutStopSec="infinity").do("start")
        with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              stderr=subprocess.DEVNULL) as client:
            print("select 'connected';", file=client.stdin, flush=True)
            self.assertEqual(client.stdout.readline(), "connected\n")
            self.assertEqual(unit.do("stop").result(), "success")
        log = "\n".join(unit.messages())
        self.assertIn("received fast shutdown request", log)
        self.assertRegex(log, "Database cluster state: +shut down\n")
        unit.do("start")
        self.assertEqual(run(*psql, "-c", "select count(*) from goodbye; drop table goodbye"),
                         "0\nDROP TABLE\n")

    def test_gunicorn_finishes_a_request_on_its_activated_socket(self):
        (self.folder / "app.py").write_text(GUNICORN_APP)
        for mode in ("mixed", "control-group"):
            path = self.folder / mode
            unit = wrap(self, "--notify", "--after-stop", "true", "gunicorn", "--workers", "2",
                        "--chdir", self.folder, "app:app", KillMode=mode,
                        socket={"ListenStream": path})
            unit.systemctl("start", f"{unit.stem}.socket")
            with subprocess.Popen(["curl", "-sN", "--unix-socket", path, "http://localhost/"],
                                  stdout=subprocess.PIPE) as request:
                self.assertEqual(request.stdout.readline(), b"began\n")
                unit.do("stop")
                self.assertEqual(request.stdout.read(), b"ended\n")
            self.assertEqual((unit.result(), audit(unit)["verdict"]), ("success", "clean"))


if __name__ == "__main__":
    manager.main()
