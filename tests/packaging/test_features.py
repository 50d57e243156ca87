"""Builds the project with parts left out, and as a subproject."""

import shutil
from pathlib import Path

import harness
import languages
import tools
from harness import SOURCE
from project import FEATURES, QUICK, ProjectTest, installed, meson

# Feature: a file that only it installs.
MARKS = {"cli": "gracewell", "soup": "gracewell-soup.h", "introspection": "Gracewell-1.typelib",
         "vapi": "gracewell-1.vapi", "docs": "gracewell-1"}

PARENT = """project('parent', 'c')
executable('hello', 'hello.c', dependencies: dependency('gracewell-1'))
"""

VALA_PARENT = """project('parent', 'c', 'vala')
gracewell = subproject('gracewell')
executable('ticker', 'ticker.vala',
  dependencies: [gracewell.get_variable('gracewell_dep'), gracewell.get_variable('gracewell_vapi')],
)
"""


def features_of(build):
    names = {path.name for path in installed(build)}
    return {feature for feature in FEATURES if MARKS[feature] in names}


class Features(ProjectTest):
    def test_each_feature_can_be_disabled(self):
        build = self.scratch / "each"
        meson("setup", build, self.repository, *QUICK, "-Dtests=disabled")
        everything = features_of(build)
        for feature in ("introspection", "soup", "cli", "vapi", "docs"):
            meson("setup", "--reconfigure", build, self.repository,
                  *(f"-D{each}={'disabled' if each == feature else 'auto'}" for each in FEATURES))
            meson("compile", "-C", build)
            lost = {feature, "vapi", "docs"} if feature == "introspection" else {feature}
            self.assertEqual(features_of(build), everything - lost)

    def test_a_feature_without_its_dependency_is_left_out_unless_it_is_required(self):
        folder = self.scratch / "pkgconfig"
        folder.mkdir()
        search = tools.pkg_config_path(*tools.pkg_config("--variable=pc_path", "pkg-config"))
        for path in filter(None, search.split(":")):
            for file in Path(path).glob("*.pc"):
                if not file.name.startswith(("libsoup", "json-glib", "gobject-introspection")):
                    shutil.copy(file, folder)
        env = {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}

        meson("setup", self.scratch / "bare", self.repository, env=env)
        self.assertEqual(features_of(self.scratch / "bare"), set())
        with self.assertRaisesRegex(AssertionError, "made from the introspection data"):
            meson("setup", self.scratch / "required", self.repository, "-Dvapi=enabled", env=env)

    def build_parent(self, text, example, *options):
        parent = self.scratch / example
        (parent / "subprojects").mkdir(parents=True)
        (parent / "meson.build").write_text(text)
        (parent / "subprojects/gracewell.wrap").write_text(
            f"[wrap-git]\nurl = {self.repository.as_uri()}\nrevision = HEAD\n"
            "[provide]\ndependency_names = gracewell-1, gracewell-soup-1\n")
        shutil.copy(SOURCE / "examples" / example, parent)
        meson("setup", parent / "build", parent, "--force-fallback-for=gracewell", "-Ddebug=false",
              "-Doptimization=0", *options)
        meson("compile", "-C", parent / "build", f"./{Path(example).stem}")
        return parent / "build"

    def test_a_wrap_links_the_library_into_a_c_program(self):
        build = self.build_parent(PARENT, "hello.c", "-Ddefault_library=static")
        self.assertNotIn("libgracewell", tools.run("readelf", "-d", build / "hello"))
        self.assertEqual(self.check_service(build / "hello"), ["Goodbye"])
        self.assertEqual([path for path in installed(build) if path.suffix == ".service"], [])

    if any(languages.BINDINGS.glob("*.vapi")):
        def test_a_wrap_serves_a_vala_program(self):
            build = self.build_parent(VALA_PARENT, "ticker.vala", "-Dgracewell:soup=disabled")
            self.check_service(build / "ticker", build / "count")
            self.assertTrue((build / "count").exists())


if __name__ == "__main__":
    harness.main()
