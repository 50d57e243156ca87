"""What `gracewell audit` prints, and how it exits."""

import json
import os
import pty
import re
import termios
import unicodedata

import harness
from harness import SOURCE
from journals import IDS, SECOND, Case, Host, Run, audit, runs, store


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)


class Printing(Case):
    def audit(self, *words, **keywords):
        self.save()
        return audit("-D", self.folder, *words, **keywords)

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


class Status(Printing):
    def assert_exit(self, result, status, message):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(message, result.stderr)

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
