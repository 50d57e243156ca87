"""How a program in Python or GJS is run against the build folder's libraries."""

import sys

from harness import BUILD

BINDINGS = BUILD / "src/bindings"

ENV = {
    "GI_TYPELIB_PATH": str(BINDINGS),
    "LD_LIBRARY_PATH": f"{BUILD}/src:{BUILD}/src/soup",
    "PYTHONDONTWRITEBYTECODE": "1",
}

INTERPRETERS = {".py": [sys.executable], ".js": ["gjs", "-m"], "": []}


def command(program):
    return [*INTERPRETERS[program.suffix], program]
