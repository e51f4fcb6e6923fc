"""The manual's links lead somewhere, its code is quoted, and its commands exist.

A block of code stands under a line <!-- PATH -->, and has the text of that file but for blanks. A
comment that is only "..." leaves lines out.
"""

import functools
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("tests/**/README.md")]
BLOCK = re.compile(r"(?:^<!-- (\S+) -->\n)?^```(\w*)\n(.*?)^```\n", re.M | re.S)
WEFT = sys.argv[1]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    return re.findall(r"\]\(([^)]*)\)", BLOCK.sub("", page.read_text()))


def broken_links(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def misquotes(page):
    for source, language, code in BLOCK.findall(page.read_text()):
        if not source:
            if language not in ("sh", "text"):
                yield code
            continue
        rest = "".join((ROOT / source).read_text().split())
        for part in re.split(r"(?m)^ *(?://|#) \.\.\.$", code):
            _, found, rest = rest.partition("".join(part.split()) or rest[:1])
            if not found:
                yield part


@functools.cache
def help_of(*words):
    ended = subprocess.run([WEFT, *words, "--help"], capture_output=True, text=True, check=False)
    return ended.stdout if ended.stdout.startswith(f"Usage: weft {' '.join(words)} ") else ""


def unknown_commands(page):
    for _, language, code in BLOCK.findall(page.read_text()):
        lines = re.sub(r"#.*|\\\n", "", code) if language == "sh" else ""
        for line in re.findall(r"(?m)(?:^| )weft ([a-z][^&|\n]*)", lines):
            words = shlex.split(line)
            text = help_of(*words[: 2 if words[0] in ("bench", "ckpt", "data") else 1])
            flags = {word.partition("=")[0] for word in words if word.startswith("--")}
            if not text or not flags <= set(re.findall(r"--[a-z-]+", text)):
                yield line.strip()


class Pages(unittest.TestCase):
    maxDiff = None

    def expect_none(self, faults_of):
        self.assertEqual([(page.name, fault) for page in PAGES for fault in faults_of(page)], [])

    def test_links_resolve(self):
        self.expect_none(broken_links)

    def test_code_is_quoted(self):
        self.expect_none(misquotes)

    def test_commands_and_flags_exist(self):
        self.expect_none(unknown_commands)

    def test_the_readme_leads_to_every_page(self):
        listed = {link.partition("#")[0] for link in links(ROOT / "README.md")}
        self.assertEqual({f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - listed, set())

    def test_each_kind_of_fault_is_found(self):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder) / "page.md"
            page.write_text(
                "# A `title`\n[a](#a-title) [b](#other) [c](absent.md)\n"
                "<!-- LICENSE -->\n```text\nApache License\n# ...\nVersion 2.0\n```\n"
                "<!-- LICENSE -->\n```text\nAPPENDIX\n# ...\nJanuary 2004\n```\n"
                "```cpp\nint unquoted;\n```\n"
                "```sh\nweft train --data x\nweft train --date x\nweft ckpt mend x\n```\n"
            )
            self.assertEqual(list(broken_links(page)), ["#other", "absent.md"])
            self.assertEqual(list(misquotes(page)), ["\nJanuary 2004\n", "int unquoted;\n"])
            self.assertEqual(list(unknown_commands(page)), ["train --date x", "ckpt mend x"])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
