"""Checks the code and the relative links in README.md and docs/*.md.

A block of C, Python, JavaScript or Vala is either an excerpt of a file in examples/, at any
indentation, or whole. Whole C and Vala are compiled. Whole Python and JavaScript are run, and if
they become ready, stopped.
"""

import re
import signal
import tempfile
import textwrap
import unittest
from pathlib import Path
from urllib.parse import unquote

import harness
import languages
import tools
from harness import SOURCE
from process import Process

PAGES = [*SOURCE.glob("README.md"), *sorted(SOURCE.glob("docs/*.md"))]
SUFFIXES = {"c": ".c", "python": ".py", "py": ".py", "js": ".js", "javascript": ".js",
            "vala": ".vala"}
BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def unindent(code):
    return "".join(f"\n{line.strip()}" for line in code.strip().splitlines()) + "\n"


def is_excerpt(code, suffix):
    return any(unindent(code) in unindent(example.read_text())
               for example in SOURCE.glob(f"examples/**/*{suffix}"))


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", prose):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md"
                                   and anchor not in anchors(target.read_text())):
            yield link


class Pages(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def compile_c(self, path):
        gtk = ["gtk4"] if "<gtk/gtk.h>" in path.read_text() else []
        flags = tools.pkg_config("--cflags", "gio-unix-2.0", *tools.libraries(), *gtk)
        tools.run(*tools.CC, "-fsyntax-only", "-Wall", "-Werror", "-Wno-unused-function", *flags,
                  path)

    def compile_vala(self, path):
        soup = ["libsoup-3.0"] if "gracewell-soup-1" in tools.libraries() else []
        packages = [f"--pkg={name}" for name in ("gio-2.0", *soup, *tools.libraries())]
        tools.run("valac", "--ccode", f"--vapidir={languages.BINDINGS}", *packages, path,
                  cwd=self.folder)

    def interpret(self, path):
        program = Process(self, *languages.command(path), env=languages.ENV, cwd=self.folder)
        if re.search(r"\.run(_async)?\(\)", path.read_text()):
            program.ready().signal(signal.SIGTERM)
        self.assertEqual(program.wait(), 0, program.err.all())

    def find_check(self, code, suffix):
        """Returns how to check whole code, or None if this build leaves out what it needs."""
        if re.search("gracewell.?soup", code, re.I) and "gracewell-soup-1" not in tools.libraries():
            return None
        if suffix == ".c":
            return self.compile_c
        check, needs = (self.compile_vala, "*.vapi") if suffix == ".vala" else \
            (self.interpret, "*.typelib")
        return check if any(languages.BINDINGS.glob(needs)) else None

    def check_code(self, code, suffix):
        if not is_excerpt(code, suffix) and (check := self.find_check(code, suffix)):
            path = self.folder / f"block{suffix}"
            path.write_text(code)
            check(path)

    def test_code_is_an_excerpt_or_whole(self):
        faults = []
        for page in PAGES:
            text = page.read_text()
            for block in BLOCK.finditer(text):
                try:
                    if block[2] in SUFFIXES:
                        self.check_code(textwrap.dedent(block[3]), SUFFIXES[block[2]])
                except AssertionError as fault:
                    line = text.count("\n", 0, block.start()) + 1
                    faults.append(f"{page.name}:{line}: no excerpt, and as a whole: {fault}")
        self.assertFalse(faults, "\n".join(faults))

    def test_relative_links_lead_somewhere(self):
        self.assertEqual([(page.name, link) for page in PAGES for link in broken_links(page)], [])

    def test_stale_code_is_caught(self):
        stale = {".c": "#include <gracewell.h>\nvoid f (void) { gracewell_gone (); }",
                 ".py": "from gi.repository import Gracewell\nGracewell.gone()",
                 ".js": "import Gracewell from 'gi://Gracewell';\nGracewell.gone();",
                 ".vala": "void f () { Gracewell.gone (); }"}
        for suffix, code in stale.items():
            if self.find_check(code, suffix):
                self.assertRaisesRegex(AssertionError, "gone", self.check_code, code, suffix)

    def test_broken_links_are_caught(self):
        page = self.folder / "page.md"
        page.write_text("# The `Top`\n[a](#the-top) [b](page.md#gone) [`c`](gone.md) `[d](code)`")
        self.assertEqual(list(broken_links(page)), ["page.md#gone", "gone.md"])


if __name__ == "__main__":
    harness.main()
