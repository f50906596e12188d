"""Runs clang-tidy on the project's code, except where it has passed on the very same input.

usage: python3 tidy.py BUILD

The input is the tool's version, its settings, the compiler's flags and every file included. Paths
count from the project's root, so a result also serves a clone in another folder.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv[1]).resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dapple/tidy")
SETTINGS = ROOT / ".clang-tidy"
TIDY = ["clang-tidy", "--quiet", f"--config-file={SETTINGS}",
        f"--extra-arg=-I{ROOT}", f"--extra-arg=-I{ROOT}/dat/include"]
VERSION = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()[0]


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def fingerprint(source: Path, entry: dict[str, str]) -> str:
    words = shlex.split(entry["command"])
    del words[words.index("-o"):words.index("-o") + 2]
    rule = subprocess.check_output([*words, "-M"], cwd=entry["directory"], text=True)
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    flags = shlex.join(word for word in words if word != "-Werror").replace(str(ROOT), "")
    facts = [VERSION, flags, *map(digest, [SETTINGS, *inputs])]
    return hashlib.sha256(str(facts).encode()).hexdigest()


def is_clean(source: Path, entry: dict[str, str] | None) -> bool:
    """A file that this build does not compile gets a neighbour's flags, and is always checked."""
    mark = entry and PASSED / fingerprint(source, entry)
    if mark and mark.exists():
        return True
    result = subprocess.run([*TIDY, "-p", BUILD, source], text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    print(f"clang-tidy {os.path.relpath(source)}\n{result.stdout if result.returncode else ''}",
          end="", flush=True)
    if mark and result.returncode == 0:
        mark.touch()
    return result.returncode == 0


def members(unit: Path) -> set[Path]:
    """The sources that a translation unit stands for: several, in a unity build."""
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name).resolve() for name in re.findall('#include "(.*)"', unit.read_text())}


def main() -> bool:
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = {Path(entry["file"]).resolve(): entry
               for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    listed = subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.c", "*.cpp"],
        cwd=ROOT, text=True)
    sources = {ROOT / name for name in listed.splitlines()}
    units = [unit for unit in entries if members(unit) & sources]
    units += sorted(sources.difference(*map(members, units)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(is_clean, units, map(entries.get, units))))


if __name__ == "__main__":
    sys.exit(not main())
