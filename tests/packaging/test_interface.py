"""What the libraries show to a compiler, a linker and a binding."""

import subprocess
import tempfile
import unittest
from xml.etree import ElementTree

import harness
import tools
from harness import BUILD, SOURCE
from languages import BINDINGS

GIRS = sorted(BINDINGS.glob("*.gir"))


def exports(library):
    """Returns the symbols that a shared library defines, with their versions."""
    rows = map(str.split, tools.run("nm", "--defined-only", "-D", library).splitlines())
    return {name for _, kind, name in rows if kind != "A"}


class Interface(unittest.TestCase):
    if (BUILD / "src/libgracewell-1.so").exists():
        def test_the_exports_are_the_headers_functions_with_a_version(self):
            for name, headers in tools.libraries().items():
                version = name.upper().replace("-", "_")
                declared = {f"{each}@@{version}" for each in tools.declared_functions(headers)}
                self.assertTrue(declared)
                self.assertEqual(exports(next(BUILD.glob(f"src/**/lib{name}.so"))), declared)

    if GIRS:
        def test_bindings_can_call_every_function(self):
            nodes = [node for gir in GIRS for node in ElementTree.parse(gir).iter()]
            self.assertEqual([node.get("name") for node in nodes
                              if node.get("introspectable") == "0"
                              and not node.tag.endswith("function-macro")], [])
            for headers in tools.libraries().values():
                self.assertLessEqual(tools.declared_functions(headers),
                                     {value for node in nodes for value in node.attrib.values()})

    if any(BINDINGS.glob("*.vapi")):
        def test_vapigen_has_no_warning(self):
            """It has no option that makes them fatal."""
            folder = self.enterContext(tempfile.TemporaryDirectory())
            for gir in GIRS:
                soup = ["--pkg=gracewell-1", "--pkg=libsoup-3.0"] if "Soup" in gir.name else []
                result = subprocess.run(
                    ["vapigen", "--quiet", "--library=test", f"--directory={folder}",
                     f"--metadatadir={SOURCE}/src/bindings", f"--vapidir={BINDINGS}",
                     f"--girdir={BINDINGS}", "--pkg=gio-2.0", *soup, gir],
                    capture_output=True, text=True)
                self.assertEqual((result.returncode, result.stderr), (0, ""))

    def compile_alone(self, compiler, *options):
        for name, headers in tools.libraries().items():
            # Warnings about GLib's and libsoup's own headers are not ours.
            theirs = tools.pkg_config("--cflags-only-I", "libsoup-3.0" if "soup" in name
                                      else "gio-2.0")
            flags = [*(f"-isystem{flag[2:]}" for flag in theirs),
                     *tools.pkg_config("--cflags", name)]
            for header in headers:
                tools.run(*compiler, *options, "-fsyntax-only", "-Wall", "-Wextra", "-pedantic",
                          "-Werror", *flags, "-", input=f"#include <{header.name}>\n" * 2)

    def test_each_header_compiles_alone_as_c(self):
        for standard in ("c99", "c23"):
            self.compile_alone(tools.CC, "-xc", f"-std={standard}", "-Wstrict-prototypes")

    def test_each_header_compiles_alone_as_cxx(self):
        for standard in ("c++11", "c++23"):
            self.compile_alone(tools.CXX, "-xc++", f"-std={standard}")


if __name__ == "__main__":
    harness.main()
