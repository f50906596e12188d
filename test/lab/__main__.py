"""The lab: a QEMU guest with a soft-iWARP and a soft-RoCE device.

usage: ./dev lab [PATTERN...]   runs the checks that match, or all but `compare`
       ./dev lab smoke          runs a few programs on each device
       ./dev lab compare        tabulates the conformance suite for Dapple and for OFA's stack
       ./dev lab --list         names the checks
       ./dev lab -- COMMAND...  runs a command in the guest, with the lab's dat.conf

A pattern is a shell wildcard, or the start of a name up to a dot.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from lab import conformance, ctest, rdma_core
from lab.catalogue import guest_checks, smoke_patterns
from lab.sides import Lab
from lab.verdicts import by_status, lacks, verdict

TEST = Path(__file__).resolve().parent.parent
VM = str(TEST / "lab/rdma-vm")
SETS = {"smoke": smoke_patterns(), "compare": ["conformance", "compare"]}
SECONDS = 7200  # for a boot; each program has its own, much shorter limit


def python(module: str, *arguments: str) -> list[str]:
    return ["env", f"PYTHONPATH={TEST}", sys.executable, "-m", module, *arguments]


def needs_link(name: str) -> bool:
    return name.startswith("iwarp.")


def boot(lab: Lab, names: list[str]) -> list[str]:
    """Returns a word for each check that the guest lived to finish."""
    results = lab.records / "results"
    results.write_text("")
    (lab.records / "host-ready").unlink(missing_ok=True)
    link = ["-H", f"exec {shlex.join(python('lab.host'))}", "-p", f"{lab.records}/link.pcap"]
    subprocess.run([VM, "-t", str(SECONDS), "-m", "4096", "-s", lab.records,
                    *(link if any(map(needs_link, names)) else []),
                    "--", *python("lab.guest", str(lab.build), *names)])
    return results.read_text().split()


def run_checks(lab: Lab, names: list[str]) -> Counter[str]:
    shutil.rmtree(lab.records, ignore_errors=True)
    lab.records.mkdir()
    for variant in rdma_core.VERSIONS:
        if any(name.startswith(f"rdma-core.{variant}.") for name in names):
            rdma_core.fetch(lab, variant)
    words = Counter()
    decode = [f"{TEST}/support/isolate", *python("lab.decode", str(lab.build))]
    on_host = {"decode": partial(by_status, decode)}
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        on_host |= dict.fromkeys(filter(needs_link, names),
                                 partial(lacks, "this user cannot open /dev/net/tun"))
    words.update(verdict(name, on_host[name]) for name in names if name in on_host)
    left = [name for name in names if name not in on_host]
    while left:
        done = boot(lab, left)
        words.update(done)
        # The check that took the guest down fails. If none ran at all, a new boot will not help.
        rest = left[len(done):]
        lost, left = (rest[:1], rest[1:]) if done else (rest, [])
        words.update(verdict(name, lambda: "the guest ended early") for name in lost)
    return words


def main(lab: Lab, arguments: list[str]) -> int | str:
    ctest.write_listing(lab)
    names = ["decode", *guest_checks(lab)]
    match arguments:
        case ["--", *command]:
            environment = [f"DAT_OVERRIDE={lab.conf}", f"LD_LIBRARY_PATH={lab.build}/lib",
                           f"PATH={lab.build}/bin:{os.environ['PATH']}:/usr/sbin"]
            return subprocess.call([VM, "-t", str(SECONDS), "--", "env", *environment, *command])
        case ["--help"]:
            print(__doc__)
            return 0
        case ["--list"]:
            print(*names, sep="\n")
            return 0
        case []:
            chosen = [name for name in names if not name.startswith("compare.")]
        case _:
            patterns = [pattern for word in arguments for pattern in SETS.get(word, [word])]
            chosen = [name for name in names
                      if any(fnmatch(name, p) or fnmatch(name, f"{p}.*") for p in patterns)]
    if not chosen:
        return f"No check matches.\n\n{__doc__}"
    words = run_checks(lab, chosen)
    if "compare" in arguments:
        print(conformance.table(lab))
    print(f"{words['passed']} passed, {words['failed']} failed, {words['skipped']} skipped")
    return int(words["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main(Lab(Path(sys.argv[1]).resolve()), sys.argv[2:]))
