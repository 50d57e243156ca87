"""How a program in Python or GJS is run against the build folder's libraries."""

import sys

from harness import BUILD, SOURCE

BINDINGS = BUILD / "src/bindings"

ENV = {
    "GI_TYPELIB_PATH": str(BINDINGS),
    "GJS_PATH": str(SOURCE / "src/bindings/gjs-1.0"),
    "LD_LIBRARY_PATH": f"{BUILD}/src:{BUILD}/src/soup",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONPATH": str(SOURCE / "src/bindings"),
}

INTERPRETERS = {".py": [sys.executable], ".js": ["gjs", "-m"], "": []}


def command(program):
    return [*INTERPRETERS[program.suffix], program]
