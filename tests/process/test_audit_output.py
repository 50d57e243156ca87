"""What `gracewell audit` prints, and how it exits."""

import json
import os
import pty
import re
import subprocess
import termios
import unicodedata

import harness
from harness import SOURCE
from journals import EPOCH, GRACEWELL, IDS, SECOND, Case, Host, Run, audit, runs, store
from process import Process

KILLED = "Killing process 77 (rsync) with signal SIGKILL."


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)


class Printing(Case):
    def on_terminal(self, *words, columns=100, **env):
        reader, writer = pty.openpty()
        termios.tcsetwinsize(writer, (24, columns))
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        self.audit(*words, stdout=writer, env=env)
        return os.read(reader, 65536).decode()


class Views(Printing):
    def test_the_table(self):
        run = self.service().whole(2 * SECOND)
        self.assertEqual([line.split() for line in self.audit().stdout.splitlines()], [
            "WHEN RUN HOST UNIT TRIGGER REASON VERDICT STOP CULPRIT".split(),
            f"Nov 14 22:14:22 {run.id[:6]} alpha {run.unit} stop signal clean 2s slow: flush"
            .split()])

    def test_an_optional_hook_that_went_wrong_is_named(self):
        run = self.service().start(True).stopping(True).hook("ping", 1, "timeout", OPTIONAL=1)
        run.exit("clean").end()
        self.assertRegex(self.audit("--system").stdout, "clean .* optional, timeout: ping")

    def test_tables_fit_the_terminal_and_are_whole_in_a_pipe(self):
        self.host.name = "a-host-with-a-long-name.example.org"
        for result in ("exit-code", "watchdog", "timeout", "oom-kill", "signal", "core-dump"):
            run = self.service("long-" * 40, uid=4000000000).start(True).stopping(True)
            run.hook("長" * 80, 3599 * SECOND, "failed", OPTIONAL=1)
            run.exit("failed", HOOK="長" * 80, REASON="start-timeout").end(result)
        self.service("long-" * 40).start().stopping().end("oom-kill")
        for words in ("--user", "--user --summary", "--system", "--user --last"):
            for columns in (80, 100, 120):
                lines = self.on_terminal(*words.split(), columns=columns, NO_COLOR="1").splitlines()
                rows = [line for line in lines if ": " not in line]
                self.assertIn(max(map(width, rows)), range(columns - 10, columns + 1), rows)
            self.assertIn("long-" * 40 + ".service", self.audit(*words.split()).stdout)
        self.assertIn("長" * 80, self.audit("--user").stdout)
        self.assertIn("1 oom", self.audit("--user", "--summary").stdout)

    def test_the_detail(self):
        run = self.service().start(True).stopping(True).hook("first", SECOND)
        run.hook("second", 3 * SECOND, "failed", ERROR="disk full")
        run.exit("failed", HOOK="second", CONNECTIONS_DRAINED=3, CONNECTIONS_HANDED_OVER=2,
                 CONNECTIONS_CUT=1).end("exit-code")
        text = self.audit("--last").stdout
        for expected in ("web.service: failed", run.id, "PID 1 (systemd), UID 0",
                         "second: disk full", "3 drained, 2 handed over, 1 cut",
                         f" {'█' * 8}{'·' * 24}  clean", f" {'·' * 8}{'█' * 24}  failed"):
            self.assertIn(expected, text)
        self.assertIn(f" {'#' * 8}{'.' * 24} ", self.audit("-I", env={"LC_ALL": "C"}).stdout)

    def test_the_summary(self):
        for seconds in range(1, 21):
            self.service().whole(seconds * SECOND)
        self.service("db").start().end("signal", "killed", 9)
        web, db = self.runs("--summary")
        self.assertEqual([web[f"{key}_usec"] // 100_000 for key in (
            "median", "p95", "longest", "earlier_median", "later_median")],
            [105, 190, 200, 55, 155])
        self.assertEqual((web["verdicts"]["clean"], db["verdicts"]["killed"]), (20, 1))
        self.assertRegex(self.audit("--summary").stdout,
                         r"web.service +20 +10.5s +19s +20s +2.8x +20 clean\n(.*\n)+"
                         r"flush +web.service +20 +10.5s +19s +20s\n")

    def test_what_held_up_the_last_reboot(self):
        self.service("earlier").whole(99 * SECOND)
        quick, slow = self.service("quick").start(True), self.service("slow").start(True)
        for run, usec in ((quick, 1000), (slow, 40 * SECOND)):
            run.stopping(True).hook("flush", usec).exit().end()
        self.host.log(_PID=1, MESSAGE_ID=IDS["started"], UNIT="shutdown.target", JOB_ID=slow.pid)
        self.host.reboot()
        self.service("later").whole()
        self.assertRegex(self.audit("-b", "-1", "--summary").stdout,
                         r"longest for:\nWHEN.*\n.* slow.* 40s +slow: flush\n.* quick.*\n$")

    def test_a_job_is_slow_only_by_its_share_of_the_stop(self):
        job = {"HOOK": "worker", "HOOK_ID": 1, "STAGE": "job"}
        run = self.service().start(True).record("hook-began", **job)
        self.host.now += 1000 * SECOND
        run.stopping(True).record("hook-ended", **job, DURATION_USEC=1000 * SECOND).exit().end()
        self.assertLess(self.runs("--summary")[0]["hooks"][0]["longest_usec"], SECOND)

    def test_colour_only_on_a_terminal(self):
        self.service().whole()
        self.assertIn("\033[32mclean", self.on_terminal(TERM="xterm"))
        for text in (self.on_terminal(NO_COLOR="1"), self.on_terminal(TERM="dumb"),
                     self.audit().stdout):
            self.assertRegex(text, "^[^\033]*clean[^\033]*$")

    def test_text_from_the_journal_stays_text(self):
        text = "a\033[2J\n\r\x9b\u202e\"\\%s\0".encode() + b"\xff"
        self.host.name = text
        run = self.service().start(True).stopping()
        run.unit = text + b".service"
        run.record("stopping", {"_SYSTEMD_UNIT": "web.service"}, REASON=text, DETAIL=text * 999,
                   SENDER_PID=text, SENDER_COMM=text)
        run.manager("started")
        run.unit = "web.service"
        run.hook(text, 500, text, STAGE=text, ERROR=text).exit("failed", HOOK=text).end(text)
        for view in ("--json", "--detail", "--summary", "--no-pager"):
            output = self.audit(view).stdout
            self.assertIn("x1b", output)
            self.assertTrue(all(line.isprintable() for line in output.split("\n")), output)
        self.assertEqual(self.column("culprit", "web"),
                         [r'a\x1b[2J\n\x0d\xc2\x9b\xe2\x80\xae"\%s\x00\xff'])


class Daily(Printing):
    def test_failed_and_verdict(self):
        self.service("killed").start().end("signal", "killed", 9)
        self.service("failed").start().end("exit-code")
        for _ in range(40):
            self.service("good").whole()
        self.service("up").start()
        for words, names in (("--failed", "killed failed"), ("--failed -n1", "failed"),
                             ("--verdict=Killed,running", "killed up"), ("--failed good", ""),
                             ("--verdict killed --verdict failed -n +1", "killed")):
            with self.subTest(words):
                self.assertEqual(self.column("unit", *words.split()),
                                 [f"{name}.service" for name in names.split()])
        result = self.audit("--failed", "--check", "good")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))

    def test_the_newer_spellings_of_journalctl(self):
        ids = [self.service().whole().id for _ in range(3)] + [self.service().start().id]
        for words, expected in (("--invocation=0", ids[3:]), ("--invocation=-1", ids[2:3]),
                                ("--invocation 1", ids[:1]), ("--invocation=+2", ids[1:2]),
                                ("--invocation=-4", []), ("-n +2", ids[:2]), ("-n+9", ids),
                                ("--list-invocations", ids)):
            with self.subTest(words):
                self.assertEqual(self.column("invocation", "-u", "web", *words.split()), expected)
        self.assertEqual(self.audit("-o", "json").stdout, self.audit("--json").stdout)
        self.assertEqual(self.audit("-o", "verbose").stdout, self.audit("-d").stdout)
        self.assertIn("Nov 15 07:14", self.audit(env={"TZ": "JST-9"}).stdout)
        self.assertIn("22:14:20 UTC", self.audit("-I", "--utc", env={"TZ": "JST-9"}).stdout)
        self.service(uid=7).start()
        self.expect("--user-unit=web", uid=7)

    def test_the_last_log_lines_are_the_runs_own(self):
        self.service().start().say("of the run before").end()
        run = self.service().start()
        for number in range(15):
            run.say(f"line {number}")
            if number == 9:
                self.save()
        self.service("other").say("of another unit", UNIT=run.unit)
        run.say(b"bye\033[2J\nweb.service: clean").end("exit-code")
        self.service().start().say("of the run after")
        lines = self.audit("--last", "web").stdout.partition("LAST LOG LINES\n")[2].splitlines()
        self.assertEqual([line.partition("]: ")[2] for line in lines],
                         [f"line {number}" for number in range(6, 15)] +
                         [r"bye\x1b[2J\nweb.service: clean"])

    def test_prometheus(self):
        self.service().whole(2 * SECOND)
        self.service().start().stopping().wait(SECOND).line(KILLED).end()
        self.service('a\\x2d"b').start().stopping().wait(3 * SECOND).say("still here")
        for number in (7, 8):
            self.service(f"session-{number}.scope").start().end()
        text = self.audit("--prometheus", env={"LC_ALL": "C"}).stdout
        checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                                 capture_output=True)
        self.assertEqual((checked.returncode, checked.stderr), (0, ""))
        samples = dict(line.removeprefix("gracewell_").rsplit(" ", 1) for line in text.splitlines())
        for name, value in {
                'runs{unit="web.service",verdict="killed"}': 1,
                'runs{unit="web.service",verdict="oom"}': 0,
                'runs{unit="session-*.scope",verdict="clean"}': 2,
                'last_run_clean{unit="web.service"}': 0, "journal_readable": 1,
                'killed_processes{unit="web.service"}': 1,
                'last_stop_duration_seconds{unit="web.service"}': 1,
                'longest_stop_duration_seconds{unit="web.service"}': 2,
                r'stopping_seconds{unit="a\\x2d\"b.service"}': 3}.items():
            self.assertAlmostEqual(float(samples[name]), value, places=1, msg=name)

    def test_follow_prints_each_end_once(self):
        ids = [self.service().whole().id for _ in range(12)]
        run = self.service().start()
        self.save()
        follower = Process(self, GRACEWELL, "audit", "-D", self.folder, "-f", "--json", "-n2")

        def expect(*pairs):
            self.save()
            for invocation, verdict in pairs:
                found = json.loads(follower.out.wait_for("{"))
                self.assertEqual((found["invocation"], found["verdict"]), (invocation, verdict))

        expect((ids[-1], "clean"), (run.id, "running"))
        run.stopping().wait(6 * SECOND).say("still here")
        expect((run.id, "stopping"))
        run.end("timeout")
        expect((run.id, "timeout"))
        behind = Run(Host("beta", EPOCH - 3600 * SECOND), "db").whole()
        store(self.folder / "beta.journal", behind.host.data())
        expect((behind.id, "clean"))


class Status(Printing):
    def test_check(self):
        self.service("gone").whole()
        self.service("good").whole()
        self.service("good").start()
        self.service("bad").start().end("exit-code")
        self.service("lost").start().manager("stopped")
        self.assert_exit(self.audit("--check", "good"), 0, "")
        self.assert_exit(self.audit("--check", "bad", "good"), 1, "not clean: 1 of 2")
        self.assert_exit(self.audit("--check", "lost"), 1, "not clean")
        self.assert_exit(self.audit("--check", "typo"), 2, "found no runs of typo.service")
        self.assert_exit(self.audit("--check", "good", "typo"), 2, "found no runs of typo.service")
        self.assert_exit(self.audit("--check", "bad", "typo"), 1, "found no runs of typo.service")
        self.assert_exit(self.audit("--check", "-n1", "good", "gone"), 0, "")
        self.assert_exit(self.audit("--check", "-n0"), 2, "found no runs")
        self.assert_exit(self.audit("typo"), 0, "found no runs")
        self.assertEqual(self.audit("--check", "--quiet").stdout, "")

    def test_nothing_to_read(self):
        self.assert_exit(self.audit(), 2, "found no journal files")
        self.assert_exit(audit("-D", self.folder / "none"), 2, "No such file")
        self.assert_exit(audit("--file", self.folder / "none*"), 2, "No such file")
        self.assert_exit(audit("--file", __file__), 2, "not a journal file")
        self.assert_exit(audit("--file", self.folder), 2, "Is a directory")
        store(self.folder / "empty.journal", b"")
        self.assert_exit(self.audit(), 2, "the journal is empty")

    def test_damage_fails_the_check_and_leaves_the_rest_readable(self):
        self.service("kept").whole()
        self.save()
        for _ in range(20):
            self.service().whole()
        path = store(self.folder / "damaged.journal", self.host.data())
        self.host.entries.clear()
        whole = path.read_bytes()
        start, end = whole.index(b"_MACHINE_ID="), len(whole.rstrip(b"\0"))
        middle = (start + end) // 2
        for number, data in enumerate((
                whole[:middle], b"", bytes(8) + whole[8:],
                whole[:middle] + bytes(4096) + whole[middle + 4096:],
                whole[:middle] + bytes(len(whole) - middle),
                whole.replace(b"\1\0\0\0\0\0\0\0", b"\xee" * 8))):
            with self.subTest(number):
                path.write_bytes(data)
                result = self.audit("--check")
                self.assert_exit(result, 2, "damaged.journal")
                self.assertIn("kept", result.stdout)

    def test_a_report_that_cannot_be_written(self):
        self.service().whole()
        with open("/dev/full", "w") as full:
            self.assert_exit(self.audit(stdout=full), 2, "No space left")

    def test_bad_options(self):
        for words, message in (
                ("--bogus", "--bogus"), ("--since", "'--since' needs a value"),
                ("--\x1b[2J", r"'--\x1b[2J' is not an option"), ("--json -xr", "'-x' is not"),
                ("--since soon", "'soon' is not a date"), ("-n -1", "not a number"),
                ("--boot=x", "not a boot"), ("--uid=no-such", "not a user"),
                ("a.socket", "not a service"), ("a/b", "not the name of a unit"),
                ("--invocation=xyz", "not an invocation"), ("-s -d", "does not go with"),
                ("--verdict=bad", "not a verdict; those are clean failed"),
                ("--verdict=,", "not a verdict"), ("-o yaml", "not a format"),
                ("--invocation=-1", "needs a unit"), ("--shutdown web", "does not go with"),
                ("-f --check", "does not go with"), ("-f -s", "does not go with --summary"),
                ("--prometheus --json", "does not go with"),
                ("--file=x", "does not go with"), ("-S today -U yesterday", "is later than")):
            with self.subTest(words):
                self.assert_exit(self.audit(*words.split()), 2, message)

    def test_files_by_glob(self):
        for name in ("alpha", "beta"):
            store(self.folder / f"remote-{name}.journal", Run(Host(name), "a").whole().host.data())
        self.assertEqual(len(runs("--file", self.folder / "remote-*")), 2)
        self.assertEqual(len(runs("--file", self.folder / "remote-beta.journal")), 1)


class FormatOne(Printing):
    def test_the_export_still_reads_the_same(self):
        """The export is what release 1.0 wrote under systemd 252. It must never be changed."""
        store(self.folder / "1.journal", (SOURCE / "tests/data/format-1.export").read_bytes())
        lines = (SOURCE / "tests/data/format-1.jsonl").read_text().splitlines()
        found = self.runs() + self.runs("--user")
        self.assertEqual(len(found), len(lines))
        for run, expected in zip(found, map(json.loads, lines)):
            self.assertEqual({key: run[key] for key in expected}, expected)


class Manual(Case):
    def test_the_manual_has_every_option(self):
        manual = (SOURCE / "src/cli/audit/gracewell-audit.1").read_text().replace("\\-", "-")
        options = re.findall(r"--[a-z-]+", audit("--help").stdout)
        self.assertIn("--check", options)
        self.assertEqual([option for option in options if option not in manual], [])

    def test_the_version(self):
        self.assertRegex(audit("-r", "--version").stdout, r"^gracewell \d+\.\d+")


if __name__ == "__main__":
    harness.main()
