"""What a check is, and how its result is told."""

import subprocess
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence

# A check returns an account of its failure, returns None if it passed, or raises Skip.
Check = Callable[[], str | None]
Checks = Iterator[tuple[str, Check]]


class Skip(Exception):
    """A check cannot run here. The message names what is missing."""


def lacks(capability: str) -> None:
    raise Skip(capability)


def by_status(command: Sequence[str], **options) -> str | None:
    """A program as a check: it exits with 0 if it passed, and with 77 to be skipped."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            errors="replace", **options)
    if result.returncode == 77:
        raise Skip(result.stdout.rpartition("SKIP: ")[2].strip())
    return f"exit status {result.returncode}\n{result.stdout}" if result.returncode else None


def verdict(name: str, run: Check) -> str:
    """Runs a check, prints how it went and returns the word for that."""
    start = time.monotonic()
    try:
        account = run()
        word = "failed" if account else "passed"
    except Skip as missing:
        word, account = "skipped", str(missing)
    print(f"{word:8}{name} ({time.monotonic() - start:.0f} s)", flush=True)
    if account:
        print(textwrap.indent(account, " " * 8), flush=True)
    return word
