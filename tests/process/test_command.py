"""What the commands of `gracewell` have in common: help, version, man pages and completion."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
from harness import BUILD, SOURCE

GRACEWELL = BUILD / "src/cli/gracewell"


def gracewell(*words):
    return subprocess.run([GRACEWELL, *words], capture_output=True, text=True)


def commands():
    return re.findall(r"(?m)^  ([a-z]+)  ", gracewell("--help").stdout)


def man_page(path):
    return (SOURCE / "src/cli" / path).read_text().replace("\\-", "-")


class Command(unittest.TestCase):
    def test_help_and_version(self):
        self.assertLessEqual({"audit", "check", "run", "upgrade"}, set(commands()))
        for words in ([], *([command] for command in commands())):
            self.assertRegex(gracewell(*words, "--version").stdout, r"^gracewell \d+\.\d+")
            self.assertIn(" ".join(["gracewell", *words]), gracewell(*words, "--help").stdout)

    def test_a_mistake_is_named_as_text(self):
        self.assertEqual(gracewell().returncode, 2)
        for words in ([], *([command] for command in commands())):
            result = gracewell(*words, "--typo\x1b[2J")
            self.assertEqual((result.returncode, result.stdout), (2, ""), words)
            self.assertIn("typo", result.stderr)
            self.assertNotIn("\x1b", result.stderr)

    def test_the_man_pages_have_every_command_and_option(self):
        for command in commands():
            self.assertIn(f"gracewell-{command} (1)", man_page("gracewell.1"))
            page = man_page(f"{command}/gracewell-{command}.1") + man_page("gracewell.1")
            options = re.findall(r"--[a-z-]+", gracewell(command, "--help").stdout)
            self.assertEqual([option for option in options if option not in page], [], command)


class Completion(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "remote").mkdir()

    def complete(self, *words):
        script = """
            systemctl() { [[ $2 == list-units ]] && echo "shop${1#-}.service loaded" '$(x)'; }
            source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gracewell "$1"
            echo "${COMPREPLY[@]}" """
        return subprocess.check_output(
            ["bash", "-c", script, "-", SOURCE / "src/cli/completion.bash", GRACEWELL, *words],
            text=True, cwd=self.folder).split()

    def test_commands_and_options(self):
        self.assertEqual(self.complete("au"), ["audit"])
        self.assertEqual(self.complete("audit", "--si"), ["--since"])
        self.assertEqual(self.complete("check", "--j"), ["--json"])
        self.assertIn("--before-stop", self.complete("run", "--bef"))

    def test_values(self):
        self.assertEqual(self.complete("audit", "--since", "=", "yes"), ["yesterday"])
        self.assertEqual(self.complete("audit", "-D", ""), ["remote"])
        self.assertIn(str(os.getpid()), self.complete("upgrade", ""))
        self.assertEqual(self.complete("audit", "--verdict", "=", "ki"), ["killed"])
        self.assertEqual(self.complete("run", "--", "cat", "rem"), ["remote"])

    def test_units(self):
        self.assertEqual(self.complete("audit", "sh"), ["shop-system.service"])
        self.assertEqual(self.complete("check", ""), ["shop-system.service"])
        self.assertEqual(self.complete("check", "--user", "sh"), ["shop-user.service"])


if __name__ == "__main__":
    harness.main()
