"""Checks that the gi-docgen reference is complete, and that its links lead somewhere."""

import functools
import json
import re
import unittest
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import harness
import tools
from harness import BUILD, SOURCE

REFERENCE = BUILD / "docs/reference"
NAMESPACES = {"gracewell-1": "Gracewell", "gracewell-soup-1": "GracewellSoup"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.ids, self.namespaces = set(), set(), set()
        self.feed(path.read_text())

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        self.ids.add(attributes.get("id"))
        self.links.update(filter(None, map(attributes.get, ("href", "src"))))
        if namespace := attributes.get("data-namespace"):
            self.namespaces.add(namespace)
            if namespace == "Gracewell":
                self.links.add(f"../gracewell-1/{attributes['data-link']}")


read_page = functools.cache(Page)


def is_broken(page, link):
    url = urlsplit(link)
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    return not url.scheme and (not target.exists()
                               or url.fragment and url.fragment not in read_page(target).ids)


class Reference(unittest.TestCase):
    pages = sorted(REFERENCE.glob("*/*.html"))

    def test_every_function_and_type_has_a_page(self):
        for name, headers in tools.libraries().items():
            symbols = json.loads((REFERENCE / name / "index.json").read_text())["symbols"]
            documented = {symbol.get(key) for symbol in symbols for key in ("ident", "ctype")}
            functions = {function for function in tools.declared_functions(headers)
                         if not function.endswith("_get_type")}
            types = set(re.findall(rf"\b{NAMESPACES[name]}[A-Z]\w*",
                                   "".join(header.read_text() for header in headers)))
            self.assertTrue(functions)
            self.assertEqual((functions | types) - documented, set())

    def test_every_symbol_parameter_and_result_is_described(self):
        for name in tools.libraries():
            bindings = BUILD / "src/bindings"
            tools.run("gi-docgen", "check", f"--add-include-path={bindings}",
                      bindings / f"{NAMESPACES[name]}-1.gir")

    def test_every_page_of_the_manual_is_listed(self):
        links = read_page(REFERENCE / "gracewell-1/index.html").links
        self.assertEqual({f"{page.stem}.html" for page in SOURCE.glob("docs/*.md")} - links, set())

    def test_no_link_is_broken(self):
        self.assertTrue(self.pages)
        self.assertEqual([(page.name, link) for page in self.pages
                          for link in read_page(page).links if is_broken(page, link)], [])

    def test_every_other_namespace_has_an_address(self):
        known = re.findall(r"\['(\w+)'", (REFERENCE / "gracewell-1/urlmap.js").read_text())
        used = {namespace for page in self.pages for namespace in read_page(page).namespaces}
        self.assertEqual(used - set(known), set())


if __name__ == "__main__":
    harness.main()
