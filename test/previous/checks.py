"""Every check against the previous release, by name.

The judge fails a side that loads any registry or provider but those of its own build, or whose
connections take another path than its adapter's.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lab.sides import DEVICES, Lab, peer
from lab.verdicts import Checks
from legacy.cases import CASES, Case, Run
from legacy.judge import Side, check, loopback
from previous import empty_read

ADAPTERS = ("tcp", "tcp-nocrc", "shm")

# Each has Sends, signalled Writes and Reads, and compares what arrives.
TRAFFIC = {"peer": peer("reject"), "socket-example": CASES["socket-example"],
           "dapltest-mixed": CASES["dapltest-mixed"]}
# With immediate data, atomics and invalidation. It ends in a Terminate, of which both sides warn.
EVERY_MESSAGE = replace(peer("messages"), harmless="(breaking|broke) the connection")

# The tests of the previous conformance suite that require a result which has been corrected since.
CORRECTED = {
    "Srq.an_ep_that_joins_needs_attributes_and_posts_no_receives_of_its_own":
        "dat_ep_create_with_srq refused null attributes, which dat_ep_create takes",
}


@dataclass(frozen=True)
class BothVersions(Side):
    """For a program that uses DAT 1.2 as well as 2.0."""

    @property
    def libraries(self) -> set[Path]:
        return super().libraries | {(self.build / "lib/libdat.so.1").resolve()}


def both_ways(where: str, cases: Mapping[str, Case], today: Side, previous: Side) -> Checks:
    for name, case in cases.items():
        yield f"traffic.{where}.today-serves.{name}", partial(check, case, today, previous)
        yield f"traffic.{where}.previous-serves.{name}", partial(check, case, previous, today)


def with_programs_of(build: Path, side: Side, **settings: str) -> Side:
    path = f"{build}/bin:{build}/test/compat:{os.environ['PATH']}"
    return replace(side, settings={"PATH": path, **settings})


def conformance(path: str) -> Case:
    """The suite checks the path itself, and provokes errors on purpose."""
    command = (f"dapple-conformance --ia {{ia}} --path {path} --no-skips --time-scale 3 "
               f"--gtest_brief=1 --gtest_filter=-{':'.join(CORRECTED)}")
    return Case((Run(command, (r"Total +[1-9]\d* +0 +0\n",)),), connections=0, harmless=".")


def old_programs(today: Path, previous: Path, adapter: str) -> Checks:
    """Programs that were built against the previous headers, on today's libraries."""
    side = with_programs_of(previous, loopback(today, adapter))
    quiet = replace(with_programs_of(previous, side, DAPPLE_LOG="warn"), path=None, seconds=900)
    runs = {
        "hello": (Case((Run("dapple-example-hello {ia}", ("received: hello",)),)), side),
        "socket-example": (CASES["socket-example"], side),
        "dat-1.2": (Case((Run("compat_conversation {ia}", ("4 conversations .* passed",)),)),
                    BothVersions(**vars(side))),
        "conformance": (conformance(side.path), quiet),
    }
    for name, (case, where) in runs.items():
        yield f"programs.{adapter}.{name}", partial(check, case, where, where)


def on_loopback(today: Path, previous: Path) -> Checks:
    for adapter in ADAPTERS:
        sides = loopback(today, adapter), loopback(previous, adapter)
        yield from both_ways(adapter, TRAFFIC | {"every-message": EVERY_MESSAGE}, *sides)
    yield "traffic.tcp.empty-read", partial(empty_read.follows_write, loopback(previous, "tcp"),
                                            loopback(today, "tcp"))
    for adapter in ("tcp", "shm"):
        yield from old_programs(today, previous, adapter)


def in_guest(today: Path, previous: Path) -> Checks:
    for device in DEVICES:
        yield from both_ways(device, TRAFFIC, Lab(today).dapple(device),
                             Lab(previous).dapple(device))
