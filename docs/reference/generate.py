#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Runs gi-docgen, with the pages of docs/ as the reference's concept pages.

Those pages are written to be read in the source tree. gi-docgen gets copies that have their title
as metadata, and whose links lead to the HTML pages.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Code is matched first, so that nothing in it is taken for a link.
CODE_OR_LINK = re.compile(
    r"^```.*?^```|`[^`\n]*`|\[(?P<text>[^][]*)\]\((?![a-z]+:|#)(?P<path>[^)#]+)(?P<anchor>[^)]*)\)",
    re.MULTILINE | re.DOTALL)


def list_pages(folder: Path) -> list[Path]:
    """Returns the pages in the order of README.md's last link to each, and then the others."""
    readme = folder.parent / "README.md"
    text = readme.read_text("utf-8") if readme.exists() else ""
    places = {page: text.rfind(f"(docs/{page.name})") for page in folder.glob("*.md")}
    return sorted(places, key=lambda page: (places[page] < 0, places[page], page))


def convert(page: Path, pages: list[Path], images: list[Path]) -> str:
    def relink(match: re.Match[str]) -> str:
        if match["path"] is None:
            return match[0]
        target = (page.parent / match["path"]).resolve()
        if target in pages:
            return f"[{match['text']}]({target.stem}.html{match['anchor']})"
        # The rest of the source tree is not installed.
        return f"[{match['text']}]({target.name})" if target in images else match["text"]

    text = page.read_text("utf-8")
    title = text.partition("\n")[0].lstrip("# ").replace("`", "")
    return f"Title: {title}\n\n{CODE_OR_LINK.sub(relink, text)}"


def stage(scratch: Path, config: Path, pages: list[Path], images: list[Path]) -> None:
    for page in pages:
        (scratch / page.name).write_text(convert(page, pages, images), "utf-8")
    (scratch / "config.toml").write_text(f"""{config.read_text("utf-8")}
[extra]
urlmap_file = "urlmap.js"
content_files = {json.dumps([page.name for page in pages])}
content_images = {json.dumps([str(image) for image in images])}
""", "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "gir", "output", "depfile", "--pages"):
        parser.add_argument(name, type=Path)
    split = sys.argv.index("--")
    args = parser.parse_args(sys.argv[1:split])

    folders = [args.pages.resolve()] if args.pages else []
    pages = [page for folder in folders for page in list_pages(folder)]
    images = [image for folder in folders for image in sorted(folder.glob("*.svg"))]
    inputs = [HERE / "urlmap.js", *folders, *pages, *images]
    args.depfile.write_text(
        f"{args.output}: " + " ".join(str(path).replace(" ", "\\ ") for path in inputs) + "\n")

    shutil.rmtree(args.output, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        stage(Path(scratch), args.config, pages, images)
        return subprocess.call([
            *sys.argv[split + 1:], f"--config={scratch}/config.toml", f"--content-dir={scratch}",
            f"--content-dir={HERE}", f"--add-include-path={args.gir.parent}", "--no-namespace-dir",
            f"--output-dir={args.output}", args.gir])


if __name__ == "__main__":
    sys.exit(main())
