"""Installs a `meson dist` tarball to a prefix, and uses nothing but what is there."""

import re
import shutil
import socket

import harness
import languages
import tools
from harness import BUILD, PATIENCE, SOURCE
from process import Process
from project import QUICK, ProjectTest, installed, meson

EXAMPLES = SOURCE / "examples"
HAS_SOUP = "gracewell-soup-1" in tools.libraries()


class Install(ProjectTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = cls.scratch / "prefix"
        cls.lib = cls.prefix / "lib"
        cls.env = {"LD_LIBRARY_PATH": str(cls.lib)}
        work = cls.scratch / "work"

        meson("setup", work / "dist", cls.repository, "-Dauto_features=disabled")
        meson("dist", "-C", work / "dist", "--no-tests", "--formats=gztar")
        tools.run("tar", "-C", work, "-xf", *work.glob("dist/meson-dist/*.tar.gz"))
        meson("setup", work / "build", *work.glob("gracewell-*"), *QUICK, "-Dtests=disabled",
              f"--prefix={cls.prefix}", "--libdir=lib", "-Ddefault_library=both")

        # Staged, so that a file that strays from the prefix does no harm.
        meson("install", "-C", work / "build", "--destdir", work / "stage")
        (work / "stage" / cls.prefix.relative_to("/")).rename(cls.prefix)
        cls.strays = [path for path in (work / "stage").rglob("*") if not path.is_dir()]
        cls.planned = installed(work / "build")
        shutil.rmtree(work)

    def flags(self, *words):
        return tools.pkg_config(*words, folder=self.lib / "pkgconfig")

    def build(self, compiler, source, *flags):
        program = self.scratch / self._testMethodName
        tools.run(*compiler, source, "-o", program, *flags)
        return program

    def link_statically(self, example, name):
        flags = [re.sub(r"^-l(gracewell.*)", r"-l:lib\1.a", flag)
                 for flag in self.flags("--cflags", "--libs", name)]
        program = self.build(tools.CC, EXAMPLES / example, *flags, "-lsystemd")
        self.assertNotIn("libgracewell", tools.run("readelf", "-d", program))
        return program

    def test_everything_is_under_the_prefix(self):
        self.assertEqual(self.strays, [])
        self.assertEqual([path for path in self.planned if self.prefix not in path.parents], [])

    def test_the_catalog_man_pages_and_completion_are_there(self):
        wanted = ["lib/systemd/catalog/gracewell.catalog"]
        if (BUILD / "src/cli/gracewell").exists():
            wanted += ["share/man/man1/gracewell.1", "share/bash-completion/completions/gracewell",
                       *(f"share/man/man1/{page.name}" for page in SOURCE.glob("src/cli/*/*.1"))]
        if (BUILD / "docs/reference/gracewell-1").exists():
            wanted += ["share/doc/gracewell-1/index.html"]
        self.assertEqual([name for name in wanted if not (self.prefix / name).exists()], [])

    def test_every_unit_runs_an_installed_program(self):
        for manager in ("system", "user"):
            units = list(self.lib.glob(f"systemd/{manager}/*.service"))
            self.assertTrue(units)
            for unit in units:
                program = re.search(r"(?m)^ExecStart=(\S+)", unit.read_text())[1]
                self.assertTrue(program.startswith(str(self.prefix)) and shutil.which(program),
                                f"{unit.name} runs {program}")

    def test_the_installed_programs_find_their_libraries(self):
        hello = self.prefix / "libexec/gracewell/hello"
        self.assertEqual(self.check_service(hello), ["Goodbye"])
        for program in [*self.prefix.glob("bin/*"), *hello.parent.iterdir()]:
            self.assertIn(f"{self.lib}/libgracewell-1.so", tools.run("ldd", program), program)

    def test_a_c_program_builds_with_pkg_config(self):
        program = self.build(tools.CC, EXAMPLES / "hello.c",
                             *self.flags("--cflags", "--libs", "gracewell-1"))
        self.assertEqual(self.check_service(program, env=self.env), ["Goodbye"])

    def test_a_cxx_program_links(self):
        program = self.build([*tools.CXX, "-xc++"], EXAMPLES / "hello.c",
                             *self.flags("--cflags", "--libs", "gracewell-1"))
        self.assertEqual(self.check_service(program, env=self.env), ["Goodbye"])

    def test_the_static_library_links(self):
        self.assertIn("-lsystemd", self.flags("--static", "--libs", "gracewell-1"))
        self.assertEqual(self.check_service(self.link_statically("hello.c", "gracewell-1")),
                         ["Goodbye"])

    def test_the_static_libraries_keep_to_their_own_names(self):
        names = tools.run("nm", "-gj", "--defined-only", *self.lib.glob("*.a")).split()
        self.assertEqual([name for name in names
                          if not re.match(r"gracewell_|gw_|.*:$", name)], [])

    if HAS_SOUP:
        def test_a_static_http_server_answers(self):
            address = str(self.scratch / "socket")
            program = self.link_statically("http-server.c", "gracewell-soup-1")
            Process(self, program, "--listen", address).ready()
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(PATIENCE)
                client.connect(address)
                client.sendall(b"GET /health HTTP/1.0\r\nHost: test\r\n\r\n")
                self.assertIn(b" 200 ", client.recv(100))

    if any(languages.BINDINGS.glob("*.typelib")):
        def test_python_and_gjs_find_the_typelib(self):
            env = {**self.env, "GI_TYPELIB_PATH": str(self.lib / "girepository-1.0"),
                   "PYTHONPATH": str(next(self.prefix.rglob("gi")).parent),
                   "XDG_DATA_DIRS": f"{self.prefix}/share:/usr/share"}
            for name in ("ticker.py", "ticker.js"):
                count = self.scratch / name
                self.check_service(*languages.command(EXAMPLES / name), count, env=env)
                self.assertTrue(count.exists())

    if any(languages.BINDINGS.glob("*.vapi")):
        def test_a_vala_program_builds(self):
            program = self.scratch / "ticker"
            packages = ["--pkg=gracewell-soup-1" if HAS_SOUP else "--pkg=gracewell-1"]
            env = {"PKG_CONFIG_PATH": tools.pkg_config_path(self.lib / "pkgconfig"),
                   "XDG_DATA_DIRS": f"{self.prefix}/share:/usr/share"}
            source = shutil.copy(EXAMPLES / "ticker.vala", self.scratch)
            tools.run("valac", *packages, "-o", program, source, cwd=self.scratch, env=env)
            self.check_service(program, self.scratch / "count", env=self.env)
            self.assertTrue((self.scratch / "count").exists())


if __name__ == "__main__":
    harness.main()
