"""The figures that the benchmark can take: each is a command, and a way to read its output."""

import json
import os
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNITS = {"latency": "us", "tail": "us", "bandwidth": "MiB/s", "rate": "msg/s"}
KEYS = {"latency": "mean_us", "tail": "p999_us", "bandwidth": "mib_per_s", "rate": "msgs_per_s"}
UCX_COLUMNS = {"latency": 3, "tail": 1, "bandwidth": 5, "rate": 7}
MESSAGES_COUNTED = 32  # by bench-instructions


@dataclass(frozen=True)
class Run:
    """So many copies of a command, all at once."""

    command: tuple[str, ...]
    copies: int = 1


Round = dict[Run, list[str]]


@dataclass(frozen=True)
class Figure:
    label: str
    unit: str
    run: Run
    parse: Callable[[str], float] = float

    def read(self, outputs: Round) -> float:
        return statistics.mean(map(self.parse, outputs[self.run]))

    def under(self, *prefix: str) -> "Figure":
        return replace(self, run=replace(self.run, command=(*prefix, *self.run.command)))

    def once_sent(self) -> "Figure":
        return self.under("env", "DAPPLE_WRITE_COMPLETION=sent")

    def on_one_core(self) -> "Figure":
        return self.under("taskset", "-c", str(min(os.sched_getaffinity(0))))

    def in_a_crowd(self, pairs: int) -> "Figure":
        return replace(self, run=replace(self.run, copies=pairs))


def column(index: int) -> Callable[[str], float]:
    return lambda output: float(output.splitlines()[-1].split()[index])


def key(name: str) -> Callable[[str], float]:
    return lambda output: float(json.loads(output.strip().strip("[]"))[name])


def pair(path: str, server: tuple[str, ...], client: tuple[str, ...]) -> Run:
    return Run((f"{HERE}/pair", "cable" if path == "cable" else "loopback", *server, "--", *client))


class Figures:
    """Each runs for about `seconds`. A path is shm, tcp on loopback, or TCP over a cable."""

    def __init__(self, build: Path, seconds: float) -> None:
        self.build = build
        self.bin = build / "bin"
        self.seconds = seconds

    def count(self, path: str, kind: str, size: int) -> int:
        """From a rough cost per message. It only decides how long a peer runs."""
        each = (0.3e-6 if path == "shm" else 8e-6) + size / 4e9
        return max(10, int(self.seconds / each / (1 if kind in ("bandwidth", "rate") else 2)))

    def dapple(self, path: str, kind: str, op: str, wait: str = "poll", size: int = 8, crc: bool = True) -> Figure:
        server = (
            "env", f"DAT_OVERRIDE={self.build}/test/bench/dat.conf", f"DAPPLE_CRC={'on' if crc else 'off'}",
            f"DAPPLE_SHM={'on' if path == 'shm' else 'off'}", f"{self.bin}/dapple", "perf",
        )
        client = (
            *server, "--client", "@", "--json", f"--expect-path={'shm' if path == 'shm' else 'tcp'}",
            f"--op={op}", f"--wait={wait}", f"--test={'stream' if kind in ('bandwidth', 'rate') else 'latency'}",
            f"--size={size}", f"--time={self.seconds}",
        )
        return Figure("Dapple", UNITS[kind], pair(path, (*server, "--server"), client), key(KEYS[kind]))

    def ucx(self, path: str, kind: str, op: str = "tag", size: int = 8, sleeps: bool = False,
            own_memory: bool = False) -> Figure:
        """`op` is tag, put or get. Unless it has its `own_memory`, UCX too is given the program's."""
        test = {"tag": "tag_", "put": "ucp_put_", "get": "ucp_get"}[op]
        test += "" if op == "get" else "bw" if kind in ("bandwidth", "rate") else "lat"
        count = self.count("tcp" if sleeps else path, kind, size)
        server = (
            "env", f"UCX_TLS={'sm' if path == 'shm' else 'tcp'}", "UCX_LOG_LEVEL=error",
            f"UCX_NET_DEVICES={'cable' if path == 'cable' else 'lo'}", *([] if own_memory else ["UCX_ALLOC_PRIO=heap"]),
            "ucx_perftest", "-f", "-R", "99.9", "-t", test, "-s", str(size), "-n", str(count),
            "-w", str(count // 10 + 1), *(["-I", "-E", "sleep"] if sleeps else []),
        )
        label = f"UCX {op}" + (", its own memory" if own_memory else "")
        return Figure(label, UNITS[kind], pair(path, server, (*server, "@")), column(UCX_COLUMNS[kind]))

    def libfabric(self, path: str) -> Figure:
        server = ("fi_pingpong", "-p", path, "-e", "msg" if path == "tcp" else "rdm", "-S", "8",
                  "-I", str(self.count(path, "latency", 8)))
        return Figure("libfabric", "us", pair(path, server, (*server, "@")), column(-2))

    def bare(self, mode: str, path: str = "tcp", size: int = 8) -> Figure:
        kind = "bandwidth" if mode.startswith("stream") else "latency"
        server = (f"{self.bin}/bench-bare-tcp", mode, str(size), str(self.count(path, kind, size)))
        return Figure(f"bare TCP ({mode})", UNITS[kind], pair(path, server, (*server, "@")))

    def keyed(self, figure: Figure) -> Figure:
        return figure.under("env", f"DAPPLE_KEY_FILE={self.build}/test/key")

    def bare_tls(self) -> Figure:
        return Figure("bare TLS", "MiB/s", Run((f"{self.bin}/bench-bare-tls", str(10 + int(1000 * self.seconds)))))

    def two_links(self, multipath: str) -> Figure:
        command = ("python3", f"{HERE.parent}/security/two_links.py", str(self.build), multipath, str(5 * self.seconds))
        return Figure(f"multipath={multipath}", "MiB/s", Run(command))

    def line(self) -> Figure:
        return Figure("a bare cache line", "us", Run((f"{self.bin}/bench-bare-line", str(int(3e6 * self.seconds)))))

    def intel_mpi(self, fabric: str, size: int) -> Figure:
        def parse(output: str) -> float:
            return float(re.findall(rf"\b{size} bytes: ([\d.]+)", output)[0])
        command = (f"{HERE.parent}/mpi/run", str(self.build), "--time", f"{fabric}.hosts-2.*")
        return Figure(f"its {fabric} fabric", "us", Run(("env", "-u", "DAT_OVERRIDE", *command)), parse)

    def instructions(self, name: str) -> Figure:
        def parse(output: str) -> float:
            return len(re.findall(rf"^{name} ", output, re.MULTILINE)) / MESSAGES_COUNTED
        return Figure("Dapple", "instructions", Run((f"{self.bin}/bench-instructions", "shm", "shm-ib")), parse)

    def region(self, size: int) -> Figure:
        return Figure("Dapple", "us", Run((f"{self.bin}/bench-regions", "tcp", str(size))))

    def idle(self, path: str, connections: int, name: str, unit: str, label: str = "Dapple") -> Figure:
        command = (f"{self.bin}/bench-idle", path, path, str(connections), str(self.seconds))
        return Figure(label, unit, Run(command), key(name))

    def players(self, path: str, count: int, kind: str, wait: str = "poll", name: str = "msgs_per_s") -> Figure:
        seconds = self.seconds * max(1, count / 16)  # so that each has several time slices
        command = (f"{self.bin}/bench-threads", path, kind, str(count), wait, str(seconds))
        unit = "msg/s" if name == "msgs_per_s" else "of a fair share"
        return Figure(f"{count} {kind}", unit, Run(command), key(name))
