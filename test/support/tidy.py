"""Runs clang-tidy on the project's code, except where it has passed on the very same input.

usage: python3 tidy.py BUILD

The input is the tool's version, its settings, the compiler's flags and every file included. Paths
count from the project's root, so a result also serves a clone in another folder.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv[1]).resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dapple/tidy")
VERSION = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()[0]


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def fingerprint(source: Path, entry: dict[str, str]) -> str:
    words = shlex.split(entry["command"])
    del words[words.index("-o"):words.index("-o") + 2]
    rule = subprocess.check_output([*words, "-M"], cwd=entry["directory"], text=True)
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    settings = [file for folder in source.parents if (file := folder / ".clang-tidy").exists()]
    flags = shlex.join(word for word in words if word != "-Werror").replace(str(ROOT), "")
    return hashlib.sha256(str([VERSION, flags, *map(digest, settings + inputs)]).encode()).hexdigest()


def is_clean(source: Path, entry: dict[str, str] | None) -> bool:
    """A file that this build does not compile gets a neighbour's flags, and is always checked."""
    mark = entry and PASSED / fingerprint(source, entry)
    if mark and mark.exists():
        return True
    result = subprocess.run(["clang-tidy", "--quiet", "-p", BUILD, source], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(f"clang-tidy {source.relative_to(ROOT)}\n{result.stdout if result.returncode else ''}",
          end="", flush=True)
    if mark and result.returncode == 0:
        mark.touch()
    return result.returncode == 0


def main() -> bool:
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = {Path(entry["file"]).resolve(): entry
               for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    listed = subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.c", "*.cpp"],
        cwd=ROOT, text=True)
    sources = [ROOT / name for name in listed.splitlines()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(is_clean, sources, map(entries.get, sources))))


if __name__ == "__main__":
    sys.exit(not main())
