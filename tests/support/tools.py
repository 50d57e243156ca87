"""Runs compilers and other build tools, and reads the public API from the headers."""

import os
import re
import shlex
import subprocess

from harness import BUILD, SOURCE

CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))


def run(*argv, env=None, **keywords):
    """Returns the output of a command, and fails the test with it if the command fails."""
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                            env={**os.environ, **(env or {})}, **keywords)
    if result.returncode != 0:
        raise AssertionError(f"{shlex.join(result.args)} exited with {result.returncode}:\n"
                             f"{result.stdout[-4000:]}{result.stderr[-4000:]}")
    return result.stdout


def pkg_config_path(folder):
    return f"{folder}:{os.environ.get('PKG_CONFIG_PATH', '')}"


def pkg_config(*words, folder=BUILD / "meson-uninstalled"):
    return shlex.split(run("pkg-config", *words, env={"PKG_CONFIG_PATH": pkg_config_path(folder)}))


def libraries():
    """Returns the public headers of each library that was built, by its pkg-config name."""
    headers = {"gracewell-1": [*SOURCE.glob("src/include/*.h"), *BUILD.glob("src/include/*.h")],
               "gracewell-soup-1": [SOURCE / "src/soup/gracewell-soup.h"]}
    return {name: paths for name, paths in headers.items()
            if (BUILD / f"meson-uninstalled/{name}-uninstalled.pc").exists()}


def declared_functions(headers):
    text = re.sub(r"(?s)/\*.*?\*/|(?m:^#(?:\\\n|[^\n])*)", "",
                  "".join(header.read_text() for header in headers))
    return {*re.findall(r"\b(gracewell_\w+) \(", text),
            *(f"{stem}_get_type" for stem in re.findall(r"G_DECLARE_\w+ \(\w+,\s*(\w+)", text))}
