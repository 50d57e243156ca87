"""gracewell run, with real programs and signals.

Every process that it starts shares its stdout, so the end of `out` shows that none is left.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from harness import BUILD, PATIENCE
from manager import until
from process import Process

RUN = [BUILD / "src/cli/gracewell", "run"]

# Says "up" and its PID, and then waits.
UP = "echo up $$; exec sleep 1000"

# Leaves a child, a child in another session, and an orphan in another session.
BROOD = "sleep 1000 & setsid sleep 1000 & (setsid sleep 1000 &);"


def sh(script):
    return shlex.join(["sh", "-c", script])


def background(command, name):
    """Returns a script that starts `command` and waits until its process is called `name`."""
    return f"{command} & until [ $(cat /proc/$!/comm) = {name} ]; do :; done;"


def trapping(action, name="TERM", then="echo up $$"):
    """Returns a script that waits for a signal. Its child is forked before the trap is set, since a
    child would swallow that signal until it had cleared the trap."""
    return f"trap '' INT; sleep 1000 & trap {shlex.quote(action)} {name}; {then}; wait"


def python(script):
    return [sys.executable, "-uc", "import os, signal, socket, sys, time\n" + script]


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *argv, **keywords):
        return Process(self, *RUN, *argv, cwd=self.folder, start_new_session=True, **keywords)

    def up(self, *options, script=UP, **keywords):
        run = self.start(*options, "--", "sh", "-c", script, **keywords).ready()
        self.program = int(run.out.wait_for("up ").split()[1])
        return run

    def stop(self, run, status=0):
        """Returns the output after "up"."""
        run.signal(signal.SIGTERM)
        self.assertEqual(run.wait(), status, run.err.all())
        return run.out.all()[1:]

    def assert_said(self, run, text):
        self.assertIn(text, "\n".join(run.err.all()))


class Stop(Case):
    def test_the_order_of_a_stop(self):
        run = self.up("--before-stop", sh("kill -0 $GRACEWELL_PROGRAM_PID && echo before"),
                      "--after-stop", sh("sleep 0.05; echo first"), "--after-stop", "echo second",
                      script=trapping("echo term; exit 0"))
        self.assertEqual(self.stop(run), ["before", "term", "first", "second"])
        self.assertEqual(run.states(), ["READY", "STOPPING"])

    def test_before_stop_commands_run_in_parallel(self):
        os.mkfifo(self.folder / "meet")
        run = self.up("--before-stop", sh("echo met >meet"), "--before-stop", "cat meet")
        self.assertEqual(self.stop(run), ["met"])

    def test_commands_are_split_but_not_expanded(self):
        run = self.up("--after-stop", r"""  printf '%s\n'  "a  b" c\ d '$HOME' * ; é""")
        self.assertEqual(self.stop(run), ["a  b", "c d", "$HOME", "*", ";", "é"])

    def test_the_environment_of_commands(self):
        run = self.up("--before-stop", "printenv GRACEWELL_REASON GRACEWELL_PROGRAM_PID",
                      "--after-stop", "printenv GRACEWELL_PROGRAM_STATUS GRACEWELL_DETAIL")
        reason, pid, status, detail = self.stop(run)
        self.assertEqual((reason, int(pid), status), ("signal", self.program, "143"))
        self.assertIn(f"PID {os.getpid()}", detail)

    def test_a_failed_command_fails_the_exit_and_the_rest_goes_on(self):
        for command, words in (("false", "Exited with status 1"), ("no-such", "Cannot run")):
            run = self.up("--before-stop", command, "--after-stop", "echo after")
            self.assertEqual(self.stop(run, 1), ["after"])
            self.assert_said(run, f"{command}: {words}")

    def test_a_command_that_times_out_is_killed_with_its_children(self):
        os.mkfifo(self.folder / "held")
        run = self.up("--hook-timeout", "1s", "--before-stop", sh("sleep 1000 >held & wait"),
                      script="trap '' TERM; echo up $$; cat held; echo child gone")
        self.assertEqual(self.stop(run, 1), ["child gone"])
        self.assert_said(run, "Timed out after 1s")

    def test_a_program_that_ignores_the_signal_is_killed(self):
        child, detached = (background(f"{how} sleep 1000", "sleep") for how in ("", "setsid"))
        run = self.up("--kill-timeout", "50ms", "--after-stop", "echo after",
                      script=f"trap '' TERM; {child} {detached} ({detached}); {UP}")
        self.assertEqual(self.stop(run, -signal.SIGKILL), ["after"])
        self.assert_said(run, "sh: Timed out after 50ms")
        self.assertEqual("\n".join(run.err.all()).count("Killed sleep (PID "), 3)

    def test_a_suspended_program_is_stopped(self):
        run = self.up()
        os.kill(self.program, signal.SIGSTOP)
        self.stop(run)

    def test_the_stop_signal_as_users_spell_it(self):
        for word, number in (("usr1", 10), (" SIGQUIT", 3), ("2", 2), ("SigRtMin+1", 35),
                             ("kill", 9)):
            run = self.up("--signal", word, "--after-stop", "printenv GRACEWELL_PROGRAM_STATUS")
            self.assertEqual(self.stop(run), [str(128 + number)])

    def test_the_programs_stop_signal_does_not_bypass_the_hooks(self):
        run = self.up("--signal", "USR2", "--before-stop", "echo before")
        run.signal(signal.SIGUSR2)
        self.assertEqual((run.wait(), run.out.all()[1:]), (0, ["before"]))

    def test_the_program_gets_the_signal_that_began_the_stop(self):
        run = self.up(script=trapping("echo INT; exit 0", "INT"))
        run.signal(signal.SIGINT)
        self.assertEqual((run.wait(), run.out.all()[1:]), (0, ["INT"]))

    def test_a_second_signal_reaches_the_program_but_not_before_the_hooks(self):
        os.mkfifo(self.folder / "gate")
        run = self.start("--before-stop", sh("echo hook; cat gate"), *python("""
signal.pthread_sigmask(signal.SIG_BLOCK, [2, 15]); print("up")
print(sorted(signal.sigwait([2, 15]) + 0 for _ in range(2))); print(signal.sigwait([15]) + 0)"""))
        run.ready().out.wait_for("up")
        run.signal(signal.SIGTERM)
        run.out.wait_for("hook")
        run.signal(signal.SIGINT)
        run.err.wait_for("again")
        (self.folder / "gate").write_text("open\n")
        run.out.wait_for("[2, 15]")
        self.assertEqual(self.stop(run), ["hook", "open", "[2, 15]", "15"])

    def test_the_variable_of_the_stop_delay_is_like_the_option(self):
        run = self.start("printenv", "GRACEWELL_STOP_DELAY", env={"GRACEWELL_STOP_DELAY": "10min"})
        self.assertEqual((run.wait(), run.out.all()), (0, ["10min"]))
        run = self.up(env={"GRACEWELL_STOP_DELAY": "10min"})
        run.signal(signal.SIGTERM)
        run.notes.wait_for("still serving")
        self.assertEqual(self.start("true", env={"GRACEWELL_STOP_DELAY": "soon"}).wait(), 1)

    def test_hooks_run_when_the_reader_of_the_output_has_gone(self):
        reader, writer = os.pipe()
        os.close(reader)
        run = self.start("--after-stop", "touch saved", "sleep", "1000", stdout=writer,
                         stderr=writer).ready()
        os.close(writer)
        self.stop(run)
        self.assertTrue((self.folder / "saved").exists())

    def test_the_program_serves_through_the_stop_delay(self):
        run = self.up("--stop-delay", "10min", script="echo up $$; read line; echo $line")
        run.signal(signal.SIGTERM)
        run.notes.wait_for("still serving")
        run.tell("served")
        self.assertEqual((run.wait(), run.out.all()[1:]), (0, ["served"]))


class Status(Case):
    def test_the_programs_own_end(self):
        for script, status, reason in (("exit 0", 0, "finished"), ("exit 7", 7, "error"),
                                       ("kill $$", -15, "error"), ("kill -9 $$", -9, "error")):
            run = self.start("--before-stop", "echo never", "--stop-delay", "10min",
                             "--after-stop", "printenv GRACEWELL_REASON", "sh", "-c", script)
            self.assertEqual((run.wait(), run.out.all()), (status, [reason]))
            self.assertEqual(run.states(), ["READY", "STOPPING"])

    def test_the_status_of_a_stopped_program_comes_through(self):
        self.stop(self.up(script=trapping("exit 5")), 5)

    def test_128_plus_the_stop_signal_is_a_clean_stop(self):
        run = self.up(script=trapping("exit 143"))
        self.stop(run)
        self.assert_said(run, "Stopped cleanly")
        self.assertEqual(self.start("sh", "-c", "exit 143").wait(), 143)

    def test_a_shell_sees_an_interruption(self):
        for options in ([], ["--signal", "USR1"]):
            run = self.up(*options)
            run.signal(signal.SIGINT)
            self.assertEqual(run.wait(), -signal.SIGINT)
            self.assert_said(run, "Stopped cleanly")

    def test_a_failed_hook_is_not_hidden_by_the_programs_signal(self):
        run = self.up("--after-stop", "false")
        run.signal(signal.SIGINT)
        self.assertEqual(run.wait(), 1)

    def test_a_program_that_cannot_run(self):
        for program, status in (("no-such-program", 127), ("/dev/null", 126)):
            run = self.start("--after-stop", "echo never", "--", program)
            self.assertEqual((run.wait(), run.out.all(), run.states()), (status, [], ["STOPPING"]))
            self.assert_said(run, f"Cannot run {program}")

    def test_a_program_signalled_during_the_hooks_is_reported(self):
        run = self.up("--before-stop", sh("p=$GRACEWELL_PROGRAM_PID; kill $p; "
                                          "while kill -0 $p; do sleep 0.01; done"))
        self.stop(run)
        self.assert_said(run, "sh died of SIGTERM before gracewell had stopped it")

    def test_the_status_survives_an_ignored_sigchld(self):
        run = Process(self, "env", "--ignore-signal=CHLD", *RUN, "sh", "-c", "exit 9")
        self.assertEqual(run.wait(), 9)

    def test_closed_standard_descriptors(self):
        run = Process(self, "sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", *RUN, "sh", "-c", "exit 4")
        self.assertEqual(run.wait(), 4)

    def test_bad_command_lines(self):
        for words, message in (([], "A program is needed"), (["--"], "A program is needed"),
                               (["--signal", "\x1b[2J", "true"], r"'\x1b[2J' is not a signal"),
                               (["--signal", "STOP", "true"], "not a signal"),
                               (["--kill-timeout", "soon", "true"], "--kill-timeout"),
                               (["--before-stop", "'open", "true"], "--before-stop"),
                               (["--after-stop", " ", "true"], "--after-stop"),
                               (["--nope", "true"], "--nope")):
            run = self.start(*words)
            self.assertEqual((run.wait(), run.notes.all()), (2, []))
            self.assert_said(run, message)

    def test_the_programs_arguments_are_its_own(self):
        for dashes in ([], ["--"]):
            run = self.start(*dashes, "printf", r"%s\n", "--help", "--", b"\xff", "")
            self.assertEqual(run.out.all(), ["--help", "--", "\udcff", ""])


class Readiness(Case):
    def test_ready_waits_for_every_probe(self):
        run = self.start("--ready-when", sh("echo >>tries; echo noise; [ $(wc -l <tries) = 3 ]"),
                         "--ready-when", "test -e flag", "sh", "-c", f"read x; touch flag; {UP}")
        run.notes.wait_for("STATUS=Starting: test -e flag")
        self.assertNotIn("READY=1", "".join(run.notes.seen))
        run.tell()
        run.ready().out.wait_for("up")
        self.assertEqual(self.stop(run), [])
        self.assertEqual((self.folder / "tries").read_text(), "\n\n\n")

    def test_an_exit_before_ready_fails_the_start(self):
        for option in ("--ready-when=false", "--ready-when=sleep 1000", "--pid-file=pid",
                       "--notify"):
            leaves_no_daemon = "sleep 1000 &" if option == "--notify" else "exit 0"
            for script, status in (("exit 3", 3), (leaves_no_daemon, 1)):
                run = self.start(option, "--before-stop", "echo never", "--after-stop",
                                 "printenv GRACEWELL_REASON", "sh", "-c", script)
                self.assertEqual((run.wait(), run.out.all()), (status, ["start-failed"]))
                self.assertEqual(run.states(), ["STOPPING"])
                self.assert_said(run, "before it was ready")

    def test_never_ready(self):
        for option in ("--ready-when=false", "--pid-file=pid", "--notify"):
            run = self.start(option, "--ready-timeout=100ms", "--before-stop", "echo never",
                             "--after-stop", "printenv GRACEWELL_REASON", "sleep", "1000")
            self.assertEqual((run.wait(), run.out.all()), (1, ["start-timeout"]))

    def test_a_stop_before_ready_is_clean(self):
        run = self.start("--ready-when", "false", "--before-stop", "echo never", "sh", "-c", UP)
        run.out.wait_for("up")
        self.assertEqual((self.stop(run), run.states()), ([], ["STOPPING"]))

    def test_a_probe_that_cannot_run_fails_at_once(self):
        run = self.start("--ready-when", "no-such", "sleep", "1000")
        self.assertEqual((run.wait(), run.out.all()), (1, []))

    def test_the_managers_variables_are_the_programs(self):
        names = ["WATCHDOG_PID", "SYSTEMD_EXEC_PID", "GRACEWELL_WRAPPER_PID", "WATCHDOG_USEC",
                 "FDSTORE"]
        run = Process(self, "sh", "-c", 'WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=$$ exec "$@"', "-", *RUN,
                      "--after-stop", sh("! printenv NOTIFY_SOCKET WATCHDOG_USEC FDSTORE"),
                      "sh", "-c", f"echo $$; printenv {' '.join(names)}",
                      env={"WATCHDOG_USEC": "9000000", "FDSTORE": "4"})
        program, *values = run.out.all()
        self.assertEqual((run.wait(), values),
                         (0, [program, program, str(run.pid), "9000000", "4"]), run.err.all())


class Daemons(Case):
    DAEMON = f"setsid {sh(trapping('echo saved; exit 5'))} &"

    def test_a_daemon_is_followed(self):
        probe = sh("test $GRACEWELL_PROGRAM_PID != $(cat first) && test -s first")
        run = self.up("--ready-when", probe, script=f"echo $$ >first; {self.DAEMON}")
        self.assertEqual(self.stop(run, 5), ["saved"])

    def test_a_daemon_is_followed_with_no_condition_of_readiness(self):
        run = self.start(*python("""
parent = os.getpid()
if os.fork(): os._exit(0)
os.setsid(); signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
if os.fork(): os._exit(0)
while os.path.exists(f"/proc/{parent}"): time.sleep(0.01)
print("up")
signal.sigwait([signal.SIGHUP]); sys.exit(6)""")).ready()
        run.out.wait_for("up")
        until(lambda: run.signal(signal.SIGHUP) or run.popen.poll(), "the daemon to get SIGHUP")
        self.assertEqual(run.wait(), 6)

    def test_before_readiness_a_daemon_needs_no_session(self):
        probe = sh("test $GRACEWELL_PROGRAM_PID != $(cat first) && test -s first")
        run = self.up("--ready-when", probe,
                      script=f"echo $$ >first; {sh(trapping('echo saved; exit 5'))} &")
        self.assertEqual(self.stop(run, 5), ["saved"])
        self.assert_said(run, f"(PID {self.program}) is taken for its daemon")

    def test_a_pid_file_that_comes_after_the_exit_holds_readiness_and_is_followed(self):
        os.mkfifo(self.folder / "gate")
        (self.folder / "pid").write_text(f"{os.getpid()}\n")
        daemon = sh(trapping("exit 5", then="echo up $$; cat gate; echo $$ >pid"))
        run = self.start("--pid-file", "pid", "--before-stop", "printenv GRACEWELL_PROGRAM_PID",
                         "sh", "-c", f"echo $$; sleep 1000 & {daemon} &")
        script = Path("/proc", run.out.wait_for(""))
        pid = run.out.wait_for("up ").split()[1]
        until(lambda: not script.exists(), "the script to exit")
        run.notes.wait_for("STATUS=Starting: PID file pid")
        self.assertNotIn("READY=1", "".join(run.notes.seen))
        (self.folder / "gate").write_text("")
        self.assertEqual(self.stop(run.ready(), 5)[1:], [pid])
        self.assertNotIn("taken for", "".join(run.err.all()))

    def test_a_script_that_fails_after_writing_the_pid_file_fails_the_start(self):
        run = self.start("--pid-file", "pid", "sh", "-c",
                         "sleep 1000 & echo $! >pid; sleep 0.2; exit 3")
        self.assertEqual((run.wait(), run.states()), (3, ["STOPPING"]))

    def test_a_program_with_a_pid_file_may_stay_in_the_foreground(self):
        self.stop(self.up("--pid-file", "pid", script=f"echo $$ >pid; {UP}"))
        self.stop(self.up("--pid-file", "pid", "--ready-when", "true",
                          script=f"{sh(f'echo $$ >pid; {UP}')}; exit"))

    def test_a_helper_does_not_succeed_a_process_that_the_pid_file_named(self):
        run = self.up("--pid-file", "pid", script="""setsid sleep 1000 &
until [ $(cat /proc/$!/comm) = sleep ]; do :; done; echo $$ >pid; echo up $$; read line""")
        run.tell()
        self.assertEqual(run.wait(), 0)

    def test_a_worker_does_not_succeed_a_daemon_that_made_its_session_late(self):
        run = self.start("--pid-file", "pid", *python("""
if child := os.fork(): os.write(os.open("pid", os.O_CREAT | os.O_WRONLY), b"%d" % child); sys.exit()
input(); os.setsid()
if not os.fork(): signal.pause()""")).ready()
        run.tell()
        self.assertEqual(run.wait(), 0)

    def test_outside_a_service_a_child_in_the_same_session_is_no_daemon(self):
        run = self.start("sh", "-c", "sleep 1000 &")
        self.assertEqual((run.wait(), run.out.all()), (0, []))


class Notify(Case):
    SPEAKER = """
address = os.environ["NOTIFY_SOCKET"]
def say(text):
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(text, "\\0" + address[1:])
"""

    def test_only_the_program_is_heard(self):
        run = self.start("--notify", *python(self.SPEAKER + """
print(address); input(); say(b"STATUS=loading\\x1b"); input(); say(b"READY=1"); input()"""))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as stranger:
            stranger.sendto(b"READY=1", "\0" + run.out.wait_for("@")[1:])
        run.tell()
        run.notes.wait_for(r"STATUS=loading\x1b")
        self.assertNotIn("READY=1", "".join(run.notes.seen))
        run.tell()
        self.stop(run.ready())

    def test_ready_just_before_the_exit_counts(self):
        run = self.start("--notify", *python(self.SPEAKER + 'say(b"READY=1"); os._exit(0)'))
        self.assertEqual((run.wait(), run.states()), (0, ["READY", "STOPPING"]))

    def test_a_failure_just_after_ready_is_no_failed_start(self):
        run = self.start("--notify", "--after-stop", "printenv GRACEWELL_REASON",
                         *python(self.SPEAKER + """
print(os.getpid()); input(); say(b"READY=1"); os._exit(7)"""))
        program = Path("/proc", run.out.wait_for(""))
        run.err.wait_for("'notification' began")
        run.signal(signal.SIGSTOP)
        run.tell()
        until(lambda: not program.exists(), "the program to end")
        run.signal(signal.SIGCONT)
        self.assertEqual((run.wait(), run.out.all()[1:], run.states()),
                         (7, ["error"], ["READY", "STOPPING"]))

    def test_a_script_can_use_systemd_notify(self):
        self.stop(self.up("--notify", script=f"systemd-notify --ready && {UP}"))

    def test_the_program_can_extend_its_stop(self):
        run = self.start("--notify", "--kill-timeout", "1s", *python(self.SPEAKER + """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); say(b"READY=1")
signal.sigwait([signal.SIGTERM]); say(b"EXTEND_TIMEOUT_USEC=60000000\\nSTATUS=saving")
say(b"EXTEND_TIMEOUT_USEC=1"); time.sleep(1.3)""")).ready()
        self.stop(run)
        self.assertIn("saving", "".join(run.notes.all()))

    def test_the_rest_is_passed_on_but_never_a_main_pid(self):
        run = self.start("--notify", *python(self.SPEAKER + """
say(b"READY=1"); say(b"RELOADING=1\\nMONOTONIC_USEC=5"); say(b"READY=1\\nERRNO=2")
say(b"X_NEW=1\\rMAINPID=%d\\nMAINPIDFD=1\\nNOTIFYACCESS=main" % os.getppid()); signal.pause()"""))
        run.ready()
        self.assertEqual([run.notes.wait_for(word) for word in ("RELOADING", "READY", "X_NEW")],
                         ["RELOADING=1\nMONOTONIC_USEC=5", "READY=1\nERRNO=2", "X_NEW=1"])
        self.stop(run)
        self.assert_said(run, "Ignored MAINPID=")

    def test_a_new_main_process_is_followed_while_its_parent_lives(self):
        run = self.start("--notify", "--before-stop", "printenv GRACEWELL_PROGRAM_PID",
                         *python(self.SPEAKER + """
if not (child := os.fork()): signal.pause()
print(child); say(b"MAINPID=%d\\nREADY=1" % child); os.wait(); signal.pause()""")).ready()
        child = run.out.wait_for("")
        self.assertEqual(self.stop(run), [child])

    def test_we_ping_the_watchdog_until_the_program_does(self):
        run = self.start(*python(self.SPEAKER + """
input(); say(b"WATCHDOG=1\\nX_OWN=1"); time.sleep(0.3); say(b"X_END=1"); signal.pause()"""),
                         env={"WATCHDOG_USEC": "40000"}).ready()
        run.notes.wait_for("WATCHDOG=1")
        run.tell()
        run.notes.wait_for("X_OWN")
        self.assertEqual(run.notes.wait_for(""), "X_END=1")

    def test_a_program_that_says_ready_without_the_option_gets_a_hint(self):
        run = self.start(*python(self.SPEAKER + 'say(b"READY=1"); say(b"READY=1")'))
        self.assertEqual((run.wait(), run.states()), (0, ["READY", "STOPPING"]))
        self.assertEqual("".join(run.err.all()).count("Add --notify"), 1)

    def test_a_manager_that_does_not_read_holds_up_no_stop(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as deaf:
            deaf.bind(str(self.folder / "deaf"))
            run = self.start("--before-stop", "echo before", *python(self.SPEAKER + """
sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); sender.connect("\\0" + address[1:])
sender.settimeout(0.2)
try:
    for _ in range(100000): sender.send(b"X_FILL=1")
except TimeoutError:
    print("blocked"); signal.pause()"""), env={"NOTIFY_SOCKET": deaf.getsockname()})
            run.out.wait_for("blocked")
            self.assertEqual(self.stop(run), ["before"])


class PassingOn(Case):
    def test_other_signals(self):
        numbers = [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH,
                   signal.SIGALRM, signal.SIGTTIN, signal.SIGABRT, signal.SIGRTMIN + 3]
        run = self.start(*python(f"""
print("mask", len(signal.pthread_sigmask(signal.SIG_BLOCK, {list(map(int, numbers))})))
while True: print("got", int(signal.sigwait({list(map(int, numbers))})))"""))
        self.assertEqual(run.out.wait_for("mask"), "mask 0")
        for number in numbers:
            run.signal(number)
            self.assertEqual(run.out.wait_for("got"), f"got {int(number)}")
        self.stop(run)

    def test_activated_sockets_go_to_the_program_alone(self):
        path = str(self.folder / "socket")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen()
            run = Process(
                self, "sh", "-c", 'LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "-", *RUN,
                "--after-stop", sh("echo hook $LISTEN_FDS"), *python("""
print(int(os.environ["LISTEN_PID"]) == os.getpid(), os.environ["LISTEN_FDNAMES"])
with socket.socket(fileno=3) as listener: listener.accept()[0].send(b"hello")
print("closed"); signal.pause()"""),
                env={"LISTEN_FDS": "1", "LISTEN_FDNAMES": "web"}, stdin=listener).ready()
        with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
            first.connect(path)
            self.assertEqual(first.recv(5), b"hello")
            run.out.wait_for("closed")
            self.assertRaises(ConnectionRefusedError, second.connect, path)
        self.stop(run)
        self.assertEqual(run.out.all(), ["True web", "closed", "hook"])


class NothingIsLeft(Case):
    def stuck(self, *options):
        return self.up("--before-stop", sh(f"{BROOD} echo hook; wait"), *options,
                       script=f"trap '' TERM; {BROOD} {UP}")

    def test_leftovers_are_signalled_and_awaited_before_the_after_stop_commands(self):
        worker = sh(trapping("sleep 0.1; echo saved; exit", then="echo up 0"))
        run = self.up("--after-stop", "echo after", script=f"setsid {worker} & exec sleep 1000")
        self.assertEqual(self.stop(run), ["saved", "after"])
        self.assert_said(run, "Stopped cleanly")

    def test_a_leftover_that_has_to_be_killed_is_named_and_fails_the_exit(self):
        tail = background("tail -f /dev/null", "tail")
        run = self.up("--kill-timeout", "1s", "--after-stop", "echo after",
                      script=f"trap '' TERM; {tail} trap - TERM; {UP}")
        self.assertEqual(self.stop(run, 1), ["after"])
        self.assert_said(run, "Killed tail (PID ")
        self.assert_said(run, "leftover processes (tail): Timed out")

    def test_what_the_last_command_leaves_is_stopped_too(self):
        run = self.up("--after-stop", sh("setsid sleep 1000 &"))
        self.assertEqual(self.stop(run), [])

    def test_when_the_whole_stop_runs_out_of_time(self):
        run = self.stuck("--stop-timeout", "2s", "--after-stop", sh(f"{BROOD} wait"))
        run.signal(signal.SIGTERM)
        self.assertIn(run.wait(), (1, -signal.SIGKILL))
        run.out.all()
        self.assert_said(run, "Ran out of the overall time")

    def test_at_the_hard_deadline(self):
        run = self.stuck("--stop-timeout", "2s")
        warden = self.warden()
        run.signal(signal.SIGTERM)
        run.out.wait_for("hook")
        os.kill(warden, signal.SIGSTOP)
        try:
            self.assertEqual(run.wait(), 1)
        finally:
            os.kill(warden, signal.SIGCONT)
        run.out.all()
        self.assert_said(run, "Stopped with status 1 ")

    def test_after_sigkill(self):
        run = self.stuck()
        run.signal(signal.SIGTERM)
        run.out.wait_for("hook")
        run.signal(signal.SIGKILL)
        self.assertEqual(run.out.all()[1:], ["hook"])

    def test_when_the_warden_is_killed(self):
        run = self.stuck()
        os.kill(self.warden(), signal.SIGKILL)
        self.assertEqual((run.wait(), run.out.all()[1:]), (-signal.SIGKILL, []))

    def warden(self):
        return int(Path(f"/proc/{self.program}/stat").read_text().rpartition(")")[2].split()[1])


class Pid1(Case):
    UNSHARE = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]

    def as_pid_1(self, *argv):
        return Process(self, *self.UNSHARE, *argv, cwd=self.folder, notify=False)

    def test_a_stranger_with_the_pid_of_an_earlier_main_process_is_spared(self):
        program = python("""
sock = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
sock.connect("\\0" + os.environ["NOTIFY_SOCKET"][1:])
def hand_over():
    if not (child := os.fork()): signal.pause()
    sock.send(b"MAINPID=%d\\nREADY=1" % child); return child
first = hand_over(); hand_over()
heard, barrier = os.pipe()
socket.send_fds(sock, [b"BARRIER=1"], [barrier]); os.close(barrier); os.read(heard, 1)
os.kill(first, signal.SIGKILL); os.wait(); print(first); signal.pause()""")
        init = python("""
from subprocess import PIPE, Popen
run = Popen(sys.argv[1:], stdout=PIPE); free_pid = int(run.stdout.readline())
for attempt in range(10):
    with open("/proc/sys/kernel/ns_last_pid", "w") as last: last.write(str(free_pid - 1))
    if (stranger := Popen(["sleep", "1000"])).pid == free_pid: break
run.terminate(); run.wait(); stranger.terminate()
print(stranger.pid == free_pid, stranger.wait())""")
        output = subprocess.check_output([*self.UNSHARE, *init, *RUN, "--notify", *program],
                                         text=True, timeout=PATIENCE)
        self.assertEqual(output.split(), ["True", str(-signal.SIGTERM)])

    def test_signals_work(self):
        run = self.as_pid_1(*RUN, "--before-stop", "echo before", "sh", "-c",
                            "kill -TSTP 1; kill -TERM 1; exec sleep 1000")
        self.assertEqual((run.wait(), run.out.all()), (0, ["before"]))

    def test_orphans_are_reaped_and_no_status_is_lost(self):
        # The outer shell's children are PID 1's own, as those of `docker exec` become.
        orphans = "for i in $(seq 50); do (sleep 0.05 &); done; "
        run = self.as_pid_1(
            "sh", "-c", f'{orphans} exec "$@"', "-", *RUN, "--after-stop", sh(f"{orphans} exit 4"),
            "sh", "-c", f"{orphans} while grep -qsx sleep /proc/*/comm; do :; done; exit 42")
        self.assertEqual(run.wait(), 42)
        self.assert_said(run, "Exited with status 4\n")


class Manual(unittest.TestCase):
    def test_every_option_is_documented(self):
        usage = subprocess.run([*RUN, "--help"], capture_output=True, text=True, check=True,
                               timeout=PATIENCE).stdout
        options = [word.partition("=")[0] for word in usage.split() if word[2:3].isalpha()
                   and word.startswith("--")]
        self.assertGreater(len(options), 10)
        for page in ("docs/run.md", "src/cli/run/gracewell-run.1"):
            text = (harness.SOURCE / page).read_text().replace(r"\-", "-")
            self.assertEqual([option for option in options if option not in text], [], page)


if __name__ == "__main__":
    harness.main()
