"""The rows of the benchmark, and what each aims for.

A Send stands beside UCX's tagged send, and a Write beside its put. Where UCX moves the same bytes
faster as tagged sends, the Write is held against those too.
"""

import math
from dataclasses import dataclass

from figures import Figure, Figures

KIB = 1 << 10
MIB = 1 << 20
# For one message over shared memory, with GCC 12 on x86-64. Lower them when the path gets shorter.
INSTRUCTIONS = {"Message": 941, "Signalled": 1120, "Write": 901, "Receive": 227, "Poll": 200}
# Where a virtual machine's two processors are, by the microseconds that a cache line takes.
PLACEMENTS = {"siblings": (0.0, 0.04), "near": (0.04, 0.15), "far": (0.15, math.inf)}


@dataclass(frozen=True)
class Condition:
    """Holds in the rounds where a figure lies in a range."""

    figure: Figure
    least: float
    most: float


@dataclass(frozen=True)
class Target:
    """A bound on a figure of ours or, given a peer, on its ratio to the peer's. It may have none."""

    row: str
    ours: Figure
    peer: Figure | None = None
    at_most: float | None = None
    at_least: float | None = None
    binding: bool = False  # the figure is repeatable, so a miss is a failure
    only_if: Condition | None = None


def tcp_targets(f: Figures) -> list[Target]:
    poll = f.dapple("tcp", "latency", "send")
    block = f.dapple("tcp", "latency", "send", "block")
    rate = f.dapple("tcp", "rate", "write")
    peak = f.ucx("tcp", "bandwidth", "put", MIB)
    return [
        Target("tcp-poll", poll, f.ucx("tcp", "latency"), at_most=1.0),
        Target("tcp-poll", poll, f.libfabric("tcp"), at_most=0.85),
        Target("tcp-poll", poll, f.bare("poll"), at_most=1.05),
        Target("tcp-tail", f.dapple("tcp", "tail", "send"), f.ucx("tcp", "tail")),
        Target("tcp-block", block, f.bare("block"), at_most=0.8),
        Target("tcp-one-core", block.on_one_core(), f.bare("block").on_one_core(), at_most=2),
        Target("tcp-16-processes", block.in_a_crowd(8), f.ucx("tcp", "latency", sleeps=True).in_a_crowd(8)),
        Target("tcp-memory", f.dapple("tcp", "latency", "write", "memory"), f.bare("thread"), at_most=1.25),
        Target("tcp-bandwidth-nocrc", f.dapple("tcp", "bandwidth", "write", size=MIB, crc=False), peak, at_least=1.0),
        Target("tcp-bandwidth-crc", f.dapple("tcp", "bandwidth", "write", size=MIB), peak, at_least=0.6),
        Target("tcp-bandwidth-send", f.dapple("tcp", "bandwidth", "send", size=MIB),
               f.ucx("tcp", "bandwidth", "tag", MIB)),
        Target("tcp-rate", rate, f.ucx("tcp", "rate", "put"), at_least=5),
        Target("tcp-rate-sent", rate.once_sent(), f.ucx("tcp", "rate", "put")),
        Target("tcp-rate-send", f.dapple("tcp", "rate", "send"), f.ucx("tcp", "rate")),
    ]


def cable_targets(f: Figures) -> list[Target]:
    size = 64 * KIB
    bare_poll, bare_stream = f.bare("poll", "cable", size), f.bare("stream", "cable", size)
    poll = f.dapple("cable", "latency", "send", size=size)
    peak = f.dapple("cable", "bandwidth", "send", size=MIB)
    return [
        Target("cable-poll", f.dapple("cable", "latency", "send"), f.ucx("cable", "latency")),
        Target("cable-bandwidth", f.dapple("cable", "bandwidth", "write", size=MIB),
               f.ucx("cable", "bandwidth", "put", MIB), at_least=1.0),
        Target("cable-bandwidth-send", peak, f.ucx("cable", "bandwidth", "tag", MIB), at_least=1.0),
        Target("cable-bandwidth-send", peak, f.bare("stream+crc", "cable", MIB)),
        Target("cable-64k-poll", poll, bare_poll, at_most=1.1),
        Target("cable-64k-poll", poll, f.bare("poll+crc", "cable", size)),
        Target("cable-64k-poll-nocrc", f.dapple("cable", "latency", "send", size=size, crc=False), bare_poll),
        Target("cable-64k-stream", f.dapple("cable", "bandwidth", "send", size=size), bare_stream, at_least=0.9),
        Target("cable-64k-stream-nocrc", f.dapple("cable", "bandwidth", "send", size=size, crc=False), bare_stream),
        *(Target(f"intel-mpi-{name}", f.intel_mpi("dapl", length), f.intel_mpi("tcp", length), at_most=bound)
          for name, length, bound in (("8", 8, 1.0), ("64k", size, None), ("1m", MIB, 1.0))),
    ]


def shm_targets(f: Figures) -> list[Target]:
    poll = f.dapple("shm", "latency", "send")
    block = f.dapple("shm", "latency", "send", "block")
    rate = f.dapple("shm", "rate", "write")
    peak = f.dapple("shm", "bandwidth", "write", size=MIB)
    asleep = f.dapple("shm", "rate", "write", "block")
    read = f.dapple("shm", "bandwidth", "read", size=MIB)
    put_rate, tag_rate = f.ucx("shm", "rate", "put"), f.ucx("shm", "rate")
    tag_peak = f.ucx("shm", "bandwidth", "tag", MIB)
    return [
        Target("shm-poll", poll, f.ucx("shm", "latency"), at_most=1.0),
        Target("shm-poll", poll, f.line()),
        Target("shm-poll", poll, f.libfabric("shm"), at_most=0.7),
        *(Target(f"shm-poll-{name}", poll, f.ucx("shm", "latency"), at_most=1.0, only_if=Condition(f.line(), *limits))
          for name, limits in PLACEMENTS.items()),
        Target("shm-tail", f.dapple("shm", "tail", "send"), f.ucx("shm", "tail")),
        Target("shm-one-core", block.on_one_core(), f.bare("block").on_one_core(), at_most=2),
        Target("shm-16-processes", block.in_a_crowd(8), f.ucx("shm", "latency", sleeps=True).in_a_crowd(8)),
        Target("shm-memory", f.dapple("shm", "latency", "write", "memory"), f.bare("thread"), at_most=0.25),
        Target("shm-bandwidth", peak, f.ucx("shm", "bandwidth", "put", MIB), at_least=1.3),
        Target("shm-bandwidth", peak, tag_peak, at_least=1.3),
        Target("shm-bandwidth", peak, f.ucx("shm", "bandwidth", "put", MIB, own_memory=True)),
        Target("shm-bandwidth-read", read, f.ucx("shm", "bandwidth", "get", MIB), at_least=1.3),
        Target("shm-bandwidth-read", read, tag_peak, at_least=1.3),
        Target("shm-bandwidth-send", f.dapple("shm", "bandwidth", "send", size=MIB), tag_peak),
        Target("shm-rate", rate, put_rate, at_least=1.5),
        Target("shm-rate", rate, tag_rate, at_least=1.5),
        Target("shm-rate", rate, f.ucx("shm", "rate", "put", own_memory=True)),
        Target("shm-rate-asleep", asleep, put_rate, at_least=1.0),
        Target("shm-rate-asleep", asleep, tag_rate, at_least=1.0),
        Target("shm-rate-sent", rate.once_sent(), put_rate),
        Target("shm-rate-send", f.dapple("shm", "rate", "send"), tag_rate),
    ]


def cost_targets(f: Figures) -> list[Target]:
    message = f.dapple("tcp", "latency", "send", size=64 * KIB)
    return [
        Target("region-4k", f.region(4 * KIB), message, at_most=1.0),
        Target("region-1g", f.region(1 << 30), message, at_most=1.0),
        Target("instructions-goal", f.instructions("Message"), at_most=600),
        *(Target(f"instructions-{name.lower()}", f.instructions(name), at_most=round(count * 1.1), binding=True)
          for name, count in INSTRUCTIONS.items()),
    ]


def scale_targets(f: Figures, connections: int) -> list[Target]:
    targets = []
    for path, kib in (("tcp", 8), ("shm", 32)):
        targets += [
            Target(f"{path}-idle-cpu", f.idle(path, 1, "idle_percent", "% of a core"), None, at_most=0.5),
            Target(f"{path}-crowd-cpu", f.idle(path, connections, "idle_percent", "% of a core"), None, at_most=0.5),
            Target(f"{path}-crowd-memory", f.idle(path, connections, "kib_each", "KiB each"), None, at_most=kib),
            Target(f"{path}-crowd-latency", f.idle(path, connections, "crowded_us", "us"),
                   f.idle(path, connections, "alone_us", "us", "Dapple alone"), at_most=1.25),
            Target(f"{path}-threads", f.players(path, 2, "threads"), f.players(path, 2, "processes"), at_least=0.85),
            Target(f"{path}-threads-block", f.players(path, 2, "threads", "block"),
                   f.players(path, 2, "processes", "block"), at_least=0.85),
            Target(f"{path}-threads-64", f.players(path, 64, "threads"), f.players(path, 64, "processes")),
            Target(f"{path}-threads-64", f.players(path, 64, "threads", name="least_share"), None),
        ]
    return targets


def network_targets(f: Figures, connections: int) -> list[Target]:
    poll = f.dapple("tcp", "latency", "send")
    return [
        Target("key-poll", f.keyed(poll), poll, at_most=1.25),
        Target("key-bandwidth", f.keyed(f.dapple("tcp", "bandwidth", "write", size=MIB)), f.bare_tls(), at_least=0.9),
        Target("key-crowd-memory", f.keyed(f.idle("tcp", connections, "kib_each", "KiB each")), None),
        Target("multipath", f.two_links("on"), f.two_links("off"), at_least=1.7),
    ]


def make_targets(f: Figures, connections: int) -> list[Target]:
    return [*tcp_targets(f), *cable_targets(f), *shm_targets(f), *cost_targets(f), *scale_targets(f, connections),
            *network_targets(f, connections)]
