"""What the libraries show to a compiler and a linker."""

import unittest

import harness
import tools
from harness import BUILD


def symbols(path, *options):
    """Returns the global symbols that a library defines, with their versions."""
    rows = map(str.split, tools.run("nm", "--defined-only", "-g", *options, path).splitlines())
    return {row[2] for row in rows if len(row) == 3 and row[1] != "A"}


class Interface(unittest.TestCase):
    def test_the_exports_are_the_headers_functions_with_a_version(self):
        for name, headers in tools.libraries().items():
            version = name.upper().replace("-", "_")
            declared = {f"{function}@@{version}" for function in tools.declared_functions(headers)}
            self.assertTrue(declared)
            self.assertEqual(symbols(next(BUILD.glob(f"src/**/lib{name}.so")), "-D"), declared)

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
        self.compile_alone(tools.CC, "-xc", "-std=c99", "-Wstrict-prototypes")

    def test_each_header_compiles_alone_as_cxx(self):
        self.compile_alone(tools.CXX, "-xc++", "-std=c++11")


if __name__ == "__main__":
    harness.main()
