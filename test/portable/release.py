"""The files of a release, and its tarball unpacked as on a cluster."""

import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from lab.verdicts import Check, Checks, Skip, verdict

ROOT = Path(__file__).resolve().parents[2]
ISOLATE = ROOT / "test/support/isolate"
NOBODY = 65534

Command = list[str | Path]


class Failure(Exception):
    """The message is the account of a failed check."""


@dataclass(frozen=True)
class Release:
    version: str
    arch: str
    kit: Path
    work: Path  # a folder that every user can read

    @property
    def name(self) -> str:
        return f"dapple-{self.version}-{self.arch}"

    @property
    def tarball(self) -> Path:
        return ROOT / f"dist/{self.name}.tar.gz"

    @property
    def rpm(self) -> Path:
        return ROOT / f"dist/dapple-{self.version}-1.{self.arch}.rpm"

    @property
    def deb(self) -> Path:
        arch = {"x86_64": "amd64", "aarch64": "arm64"}[self.arch]
        return ROOT / f"dist/dapple_{self.version}_{arch}.deb"

    @property
    def prefix(self) -> Path:
        return self.work / "shared software" / self.name

    @property
    def glibc(self) -> Path:
        """The root of a system that has only glibc 2.17."""
        return self.kit / f"compiler/{self.arch}-conda-linux-gnu/sysroot"

    def compile(self, source: Path, *options: str | Path) -> Path:
        """Makes a C program for that system."""
        program = self.work / source.stem
        output([self.kit / f"compiler/bin/{self.arch}-conda-linux-gnu-gcc", "-O1", source,
                *options, "-o", program])
        return program


@contextmanager
def unpacked(version: str, arch: str, kit: Path) -> Iterator[Release]:
    """Its folder has a blank in its path, and cannot be written."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="dapple-release-") as work:
        release = Release(version, arch, kit, Path(work))
        release.work.chmod(0o755)
        release.prefix.parent.mkdir()
        output(["tar", "-xf", release.tarball, "-C", release.prefix.parent])
        output(["chmod", "-R", "a-w", release.prefix.parent])
        yield release


def unprivileged() -> Command:
    """What to put before a command, so that it runs as an ordinary user."""
    drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return drop if os.geteuid() == 0 else []


def output(command: Command, *patterns: str, **options) -> str:
    """Runs a command, which must succeed and print something that matches each pattern."""
    result = subprocess.run(["timeout", "-k5", "1800", *command], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace", **options)
    if result.returncode == 77:
        raise Skip(result.stdout.rpartition("SKIP: ")[2].strip())
    faults = [f"it did not print /{p}/" for p in patterns if not re.search(p, result.stdout)]
    if result.returncode:
        faults.insert(0, f"its exit status is {result.returncode}")
    if faults:
        lines = result.stdout.splitlines()
        lines[30:-40] = ["..."] * (len(lines) > 70)
        raise Failure("\n".join([shlex.join(map(str, command)), *faults, *lines]))
    return result.stdout


def run_checks(checks: Checks, patterns: list[str]) -> bool:
    """Runs those that match, or all. A pattern is a wildcard, or a name's start up to a dot."""

    def account(check: Check) -> str | None:
        try:
            return check()
        except Failure as failure:
            return str(failure)

    words = Counter(verdict(name, partial(account, check)) for name, check in checks
                    if any(fnmatch(name, p) or fnmatch(name, f"{p}.*") for p in patterns or ["*"]))
    print(f"{words['passed']} passed, {words['failed']} failed, {words['skipped']} skipped")
    return bool(words) and not words["failed"]
