#!/usr/bin/env python3
"""Checks README.md and docs/*.md.

usage: docs_test.py links|examples

Examples run against a fresh install, and need a network namespace.
The words after a block's opening fence say what it is:

    c, cpp           a program: compiled, and run if it has a main
    ANY from=PATH    an excerpt: its lines stand in that file, in order; "// ..." or "# ..." skips some
    sh test          commands: run by bash -e in a folder that holds the installed examples
    conf             dat.conf lines: all must be usable

Other blocks are not checked.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)")
COMPILERS = {"c": '"$CC"', "cpp": '"$CXX" -std=c++20'}


class Wrong(Exception):
    pass


def shell(script, folder):
    done = subprocess.run(["timeout", "120", "bash", "-euo", "pipefail", "-c", script], cwd=folder,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Wrong(f"exit status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def check_program(language, text, folder):
    (folder / f"example.{language}").write_text(text)
    command = f"{COMPILERS[language]} -Wall -Werror example.{language} $(pkg-config --cflags dapple)"
    if re.search(r"\bmain\s*\(", text):
        shell(f"{command} $(pkg-config --libs dapple) && ./a.out", folder)
    else:
        shell(f"{command} -c", folder)


def check_excerpt(path, text):
    # Blanks do not count, so that an excerpt may be indented and wrapped in its own way.
    source = "".join((ROOT / path).read_text().split())
    position = 0
    for piece in re.split(r"(?m)^\s*(?://|#) \.\.\.$", text):
        position = source.find("".join(piece.split()), position)
        if position < 0:
            raise Wrong(f"{path} does not hold:\n{piece}")


def check_conf(text, folder):
    (folder / "dat.conf").write_text(text)
    report = json.loads(shell("DAT_OVERRIDE=dat.conf dapple info --json || true", folder))
    if report["problems"]:
        raise Wrong(report["problems"])


def check_block(words, text, folder):
    """Returns whether the block is of a kind that is checked."""
    match words:
        case [_, source] if source.startswith("from="):
            check_excerpt(source.removeprefix("from="), text)
        case ["c" | "cpp" as language]:
            check_program(language, text, folder)
        case ["sh", "test"]:
            shell(text, folder)
        case ["conf"]:
            check_conf(text, folder)
        case [] | [_]:
            return False
        case _:
            raise Wrong(f"unknown kind of block: {' '.join(words)}")
    return True


def prose(page):
    return BLOCK.sub("", page.read_text())


def exists(target, anchor):
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", prose(target).lower())
    return anchor in (re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings)


def broken_links():
    faults = [f"{page.name}: the link to {name}#{anchor} leads nowhere"
              for page in PAGES for name, anchor in LINK.findall(prose(page))
              if not exists(page.parent / (name or page.name), anchor)]
    listed = {ROOT / name for name, _ in LINK.findall(prose(PAGES[0]))}
    return faults + [f"the README does not list {page.name}" for page in PAGES[1:] if page not in listed]


def broken_examples(scratch):
    prefix = scratch / "prefix"
    subprocess.run(["cmake", "--install", os.environ["BUILD_TREE"], "--prefix", prefix], check=True,
                   stdout=subprocess.DEVNULL)
    del os.environ["DAT_OVERRIDE"]
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    os.environ["PKG_CONFIG_PATH"] = str(next(prefix.rglob("pkgconfig")))

    checked, faults = 0, []
    for page in PAGES:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            place = f"{page.name}:{text.count(chr(10), 0, block.start()) + 1}"
            folder = shutil.copytree(next(prefix.rglob("examples")), scratch / place.replace(":", "-"))
            try:
                checked += check_block(block[1].split(), block[2], folder)
            except Wrong as wrong:
                faults.append(f"{place}: {wrong}")
    print(f"{checked} examples hold")
    return faults if checked else [*faults, "no example was checked"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        found = broken_links() if sys.argv[1] == "links" else broken_examples(Path(temporary))
    sys.exit("\n".join(found) or 0)
