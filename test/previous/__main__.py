"""Checks today's build against the previous release's. `run` builds that, and starts this."""

import argparse
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from lab.verdicts import verdict
from previous.checks import in_guest, on_loopback

PLACES = {"loopback": on_loopback, "guest": in_guest}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("today", type=Path)
    parser.add_argument("previous", type=Path)
    parser.add_argument("place", choices=PLACES)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--list", action="store_true")
    options = parser.parse_intermixed_args()
    chosen = {name: run for name, run in PLACES[options.place](options.today, options.previous)
              if any(fnmatch(name, pattern) for pattern in options.patterns)}
    if options.list:
        print(*chosen, sep="\n")
        sys.exit()
    words = Counter(verdict(name, run) for name, run in chosen.items())
    print(f"{words['passed']} passed, {words['failed']} failed, {words['skipped']} skipped")
    sys.exit(words["failed"] > 0)
