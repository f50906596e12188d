"""Runs Intel MPI jobs under `dapple run`, on one host and on two. The script `run` starts it."""

import argparse
import contextlib
import fnmatch
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ADDRESSES = ("192.0.2.1", "192.0.2.2")
PATIENCE = 300  # seconds; eight ranks that spin may share two processors


@dataclass(frozen=True)
class Job:
    fabrics: str
    hosts: int
    ranks: int
    shared_memory: bool = True  # Dapple's, not MPI's own

    @property
    def name(self) -> str:
        suffix = "" if self.shared_memory else ".tcp"
        return f"{self.fabrics}.hosts-{self.hosts}.ranks-{self.ranks}{suffix}"

    @property
    def paths(self) -> set[str]:
        """Those that Dapple's connections must take."""
        paths = {"tcp"} if self.hosts > 1 else set()
        if self.fabrics == "dapl" and self.ranks > self.hosts:
            paths.add("shm" if self.shared_memory else "tcp")
        return paths


CHECKS = [
    *(Job("dapl", 1, ranks, shared) for ranks in (2, 3, 8) for shared in (True, False)),
    Job("shm:dapl", 1, 4),
    *(Job(fabrics, 2, ranks) for fabrics in ("dapl", "shm:dapl") for ranks in (2, 5, 8)),
]
TIMINGS = [Job(fabrics, hosts, 2) for hosts in (1, 2) for fabrics in ("dapl", "tcp")]


@contextlib.contextmanager
def two_hosts() -> Iterator[list[int]]:
    """Yields a process on each host. They have names of their own, and a cable between them."""
    with contextlib.ExitStack() as stack:
        pids = []
        for address in ADDRESSES:
            keeper = stack.enter_context(subprocess.Popen(
                ["unshare", "--net", "--uts", "sh", "-c", f"hostname {address} && echo && read _"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            keeper.stdout.readline()
            pids.append(keeper.pid)
        subprocess.run(f"ip link add cable netns {pids[0]} type veth peer cable netns {pids[1]}",
                       shell=True, check=True)
        for pid, address in zip(pids, ADDRESSES):
            subprocess.run([*on_host(pid), "sh", "-ec", f"ip address add {address}/24 dev cable; "
                            "ip link set lo up; ip link set cable up"], check=True)
        yield pids


def on_host(pid: int) -> list[str]:
    return ["nsenter", "--target", str(pid), "--net", "--uts"]


def launch(job: Job, options: argparse.Namespace, pids: list[int]) -> tuple[int, str]:
    environment = os.environ | {
        "PATH": f"{options.mpi}/bin:{os.environ['PATH']}",
        "HOST_PIDS": " ".join(f"{address}={pid}" for address, pid in zip(ADDRESSES, pids)),
        "I_MPI_FABRICS": job.fabrics,
        "I_MPI_FALLBACK": "0",
        "I_MPI_DEBUG": "2",
        "DAPPLE_LOG": "info",
        "DAPPLE_SHM": "on" if job.shared_memory else "off",
    }
    command = [
        *on_host(pids[0]), "mpiexec.hydra",
        "-bootstrap", "ssh", "-bootstrap-exec", Path(__file__).with_name("remote-shell"),
        "-hosts", ",".join(ADDRESSES[:job.hosts]),
        "-n", str(job.ranks), "-ppn", str(-(-job.ranks // job.hosts)),
        options.tree / "bin/dapple", "run", options.tree / "test/mpi-check",
        *(["--time"] if options.time else []),
    ]
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            output = process.communicate(timeout=PATIENCE)[0]
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGTERM)  # the launcher then ends its ranks
            return 1, process.communicate(timeout=30)[0] + "\nThe job took too long."
    return process.returncode, output


def faults(job: Job, status: int, output: str) -> Iterator[str]:
    if status != 0:
        yield f"its exit status is {status}"
    if f"{job.ranks} ranks checked every byte" not in output:
        yield "the check did not finish"
    choices = re.findall(r"dapl data transfer modes?$", output, re.MULTILINE)
    if job.paths and len(choices) != job.ranks:
        yield "not every rank chose DAPL"
    if re.search(r"^dapple: (warning|error)", output, re.MULTILINE):
        yield "Dapple complained"
    paths = set(re.findall(r"^dapple: info: .* over (\w+)", output, re.MULTILINE))
    if paths != job.paths:
        yield f"its connections took {sorted(paths)}, not {sorted(job.paths)}"


def check(job: Job, options: argparse.Namespace, pids: list[int]) -> bool:
    start = time.monotonic()
    status, output = launch(job, options, pids)
    if options.time:
        print(job.name, *re.findall(r"^\d+ bytes: .*", output, re.MULTILINE), sep="    ")
        return status == 0
    found = "; ".join(faults(job, status, output))
    print(f"{output}\n{job.name}: FAILED: {found}" if found else
          f"{job.name}: passed in {time.monotonic() - start:.0f} s", flush=True)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpi", type=Path)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--time", action="store_true", help="time a ping-pong, beside MPI's TCP")
    parser.add_argument("patterns", nargs="*", default=["*"])
    options = parser.parse_intermixed_args()
    jobs = [job for job in (TIMINGS if options.time else CHECKS)
            if any(fnmatch.fnmatch(job.name, pattern) for pattern in options.patterns)]
    with two_hosts() as pids:
        passed = sum(check(job, options, pids) for job in jobs)
    print(f"{passed} passed, {len(jobs) - passed} failed, 0 skipped")
    return 0 if jobs and passed == len(jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
