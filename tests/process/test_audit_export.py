"""`gracewell audit --file` on what `journalctl -o export` and `-o json` write."""

import bz2
import gzip
import json
import lzma
import os
import random
import struct
import subprocess

import harness
from harness import SOURCE
from journals import GRACEWELL, IDS, SECOND, Case, audit, journalctl, process

VIEWS = ("--json", "--user --json", "--summary", "--last web", "--shutdown", "-b -1", "-n2 -d",
         "--prometheus", "db* --invocation=0")


class Exports(Case):
    def write_history(self):
        run = self.service().start(True).say('a "quoted" \\ line, é 長').say(b"\xff\n\x1b binary")
        run.say("two\nlines".encode()).say("large", COREDUMP=os.urandom(300_000))
        run.stopping(True).hook("flush", SECOND, "failed", ERROR=b"disk\nfull")
        run.exit("failed", HOOK="flush").end("exit-code")
        self.service("twice").manager("started", UNIT=["twice.service", "web.service"])
        self.service("notes", 1000).whole()
        db = self.service("db@a\\x2db").start()
        for number in range(30):
            db.say(f"line {number}")
        self.host.log(**process(9, 0, "logind", "systemd-logind.service"),
                      MESSAGE_ID=IDS["shutdown"])
        db.stopping().wait(SECOND).line("Killing process 7 (a) with signal SIGKILL.").end()
        self.host.reboot()
        self.service("db@a\\x2db").start().say("up again")
        self.save()

    def dump(self, form, *words):
        return journalctl(self.folder, "-o", form, *words)

    def read(self, data, *words):
        path = self.folder / "saved"
        path.write_bytes(data)
        return audit("--file", path, *words)

    def pipe(self, data, *words):
        result = subprocess.run([GRACEWELL, "audit", "--file", "-", *words], input=data,
                                capture_output=True)
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    def assert_same(self, result, expected):
        self.assertEqual((result.returncode, result.stderr, result.stdout), (0, "", expected))

    def test_every_view_is_the_same_as_from_the_journal(self):
        self.write_history()
        forms = {form: self.dump(form) for form in ("export", "json")}
        for view in VIEWS:
            expected = self.audit(*view.split()).stdout
            self.assertTrue(expected, view)
            for form, data in forms.items():
                with self.subTest(form=form, view=view):
                    self.assert_same(self.read(data, *view.split()), expected)

    def test_as_users_save_it(self):
        self.write_history()
        lines, objects = self.dump("export"), self.dump("json", "--all")
        forms = {form: self.dump(form) for form in ("json-pretty", "json-seq", "json-sse")}
        forms["slurped"] = json.dumps([*map(json.loads, objects.splitlines())], indent=1).encode()
        for name, data in (("export", lines), ("json", objects)):
            forms |= {f"{name} crlf": data.replace(b"\n", b"\r\n"),
                      f"{name} bom": b"\xef\xbb\xbf" + data, f"{name} blank": b"\n" + data + b"\n",
                      f"{name} prompt": b"[me@web ~]$ journalctl\nHint: no\n" + data,
                      f"{name} fence": b"```\n" + data + b"```\n   \n",
                      f"{name} cursor": self.dump(name, "--show-cursor")}
        for view in ("--json", "--last web"):
            expected = self.audit(*view.split()).stdout
            for name, data in forms.items():
                with self.subTest(name):
                    self.assert_same(self.read(data, *view.split()), expected)

    def test_standard_input_and_entries_in_any_order_or_twice(self):
        self.write_history()
        expected = self.audit("--json").stdout
        for data in (self.dump("export"), self.dump("json", "-r"), 2 * self.dump("export")):
            self.assert_same(self.pipe(data, "--json"), expected)
        [path] = self.folder.glob("*.journal")
        with open(path) as file:
            self.assert_same(audit("--file", "-", "--json", stdin=file), expected)
        self.assert_exit(self.pipe(path.read_bytes()), 2, "cannot be read from a pipe")

    def test_an_export_that_was_copied_from_a_terminal(self):
        self.service().whole()
        padded = self.host.data().replace(b"\n", b"   \n")
        self.assert_same(self.read(padded, "--json"), self.audit("--json").stdout)

    def test_what_release_1_stored(self):
        path = SOURCE / "tests/data/format-1.export"
        self.host.entries.append(path.read_bytes())
        self.assert_same(audit("--file", path, "--json"), self.audit("--json").stdout)

    def test_a_cut_anywhere_is_reported_and_what_came_before_is_shown(self):
        self.service("kept").whole()
        self.service().start().say(b"\xff binary").end()
        self.save()
        chance = random.Random(1)
        for form, separator in (("export", b"\n\n"), ("json", b"\n")):
            data = self.dump(form)
            start = data.index(b"web.service")
            cuts = [*chance.sample(range(start, len(data) - 2), 20), data.find(b"\xff binary") - 3]
            for cut in cuts:
                if cut < 0 or data[:cut].endswith((separator, b"}")):
                    continue
                with self.subTest(form=form, cut=cut):
                    result = self.read(data[:cut], "--check")
                    self.assert_exit(result, 2, "cut off")
                    self.assertIn("kept.service", result.stdout)
            self.assert_exit(self.read(data[:start]), 2, "entry 11: the input is cut off")

    def test_an_export_whose_last_empty_line_was_dropped(self):
        self.service().whole()
        result = self.read(self.host.data()[:-1], "--json")
        self.assert_exit(result, 0, "may be cut off")
        self.assertEqual(result.stdout, self.audit("--json").stdout)

    def test_wrong_input_names_its_cause(self):
        self.service().whole()
        good = self.host.data()
        for data, message in (
                (b"", "it is empty"), (b"-- No entries --\n", "it is empty"),
                (b"Jan 02 08:00:00 web systemd[1]: Started.\n", "nor the output of 'journalctl"),
                (good + b"MESSAGE=a\n\n", "entry 11: it has no valid __REALTIME_TIMESTAMP"),
                (good.replace(b"_BOOT_ID=", b"_BOOT_ID=x"), "entry 1: it has no valid _BOOT_ID"),
                (good + b"not \x1b a field\n", r"'not \x1b a field' is not a field"),
                (good + b"A\n" + struct.pack("<Q", 1) + b"abc\n", "binary field A is damaged"),
                (good.replace(b"\n", b"\r"), "its lines end in CR alone; first run: tr "),
                (b'{"a": "b" "c"}', "is not JSON as journalctl writes it"),
                (b'{"a": ' + b"[" * 100_000, "is not JSON"), (b'{"MESSAGE": "\\u"x"}', "not JSON"),
                (b'{"MESSAGE": tru}', "field MESSAGE is not valid JSON"),
                (gzip.compress(good), "compressed; first run: gzip -dc '/"),
                (lzma.compress(good), "xz -dc"), (bz2.compress(good), "bzip2 -dc"),
                (b"\x28\xb5\x2f\xfd", "zstd -dc"), (good.decode().encode("utf-16"), "iconv")):
            with self.subTest(message):
                self.assert_exit(self.read(data), 2, message)

    def test_a_folder_of_compressed_journals(self):
        (self.folder / "system.journal.gz").write_bytes(gzip.compress(b"LPKSHHRH"))
        self.assert_exit(self.audit(), 2, "gzip -dc")

    def test_endless_input_is_refused(self):
        for start, filler, message in (
                (b"_A=", b"a", "over the limit of 32 MiB"),
                (b'{"A":"', b"a", "over the limit of 32 MiB"),
                (b'{"A":1', b',"A":1', "over the limit of 10000 fields"),
                (b"_A=b\nB\n" + struct.pack("<Q", 1 << 40), b"a", "over the limit of 1024 MiB")):
            with self.subTest(start):
                data = start + filler * (40_000_000 // len(filler))
                self.assert_exit(self.pipe(data), 2, message)

    def test_a_core_dump_larger_than_the_buffer_is_passed_over(self):
        self.service().start().say("dumped", COREDUMP=bytes(40_000_000)).end()
        self.assertIn('"verdict":"clean"', self.pipe(self.host.data(), "--json").stdout)

    def test_a_field_in_a_message_forges_nothing(self):
        run = self.service().start()
        run.line("Killing process 7 (a) with signal SIGKILL.")
        forged = self.host.entries.pop()
        run.say(b"a\n\n" + forged).say('","_PID":"1"}\n{"'.encode()).stopping().end()
        self.save()
        for form in ("export", "json"):
            self.assertIn('"verdict":"clean"', self.read(self.dump(form), "--json").stdout)


if __name__ == "__main__":
    harness.main()
