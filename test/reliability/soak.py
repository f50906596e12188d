"""Several looping dapltest clients against one server, whose memory and descriptors must stay flat.

usage: python3 soak.py BUILD ADAPTER SECONDS

Run it through test/support/isolate, because dapltest's ports are fixed.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from legacy.cases import MIXED, transaction
from legacy.judge import CONNECTED, ERROR, ROUTINE, Side, loopback, report

CLIENTS = 3
SAMPLES = 8
# The allocator keeps what the busiest moment needed, and that moment may come late.
SLACK_KIB = 4096
CASE = transaction(100, f"-t 2 -w 2 {MIXED}")


def loop(side: Side, seconds: float) -> int:
    """Runs one client after another, and returns how many."""
    deadline, runs, client = time.monotonic() + seconds, 0, CASE.clients[0]
    while runs == 0 or time.monotonic() < deadline:
        faults, output = report(CASE, client, side, side.launch(client, side.address).finish())
        if faults:
            sys.exit("\n".join([*faults, output]))
        runs += 1
    return runs


def count_descriptors(process: Path) -> int:
    """Leaves out the five of each worker, which stay for the next threads."""
    workers = 0
    for task in (process / "task").iterdir():
        with contextlib.suppress(OSError):  # the thread may have just ended
            workers += (task / "comm").read_text() == "dapple\n"
    return len(os.listdir(process / "fd")) - 5 * min(workers, 2 * os.cpu_count())


def at_rest(process: Path, descriptors: int) -> int:
    """Waits until the process is back to that many descriptors, and returns its resident KiB."""
    deadline = time.monotonic() + 30
    while (count := count_descriptors(process)) != descriptors:
        if time.monotonic() > deadline:
            sys.exit(f"the server has {count} descriptors, and began with {descriptors}")
        time.sleep(0.02)
    return int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1])


def soak(side: Side, server: subprocess.Popen, log: Path, seconds: float) -> str | None:
    while CASE.ready not in log.read_text():
        if server.poll() is not None:
            return f"the server did not start:\n{log.read_text()}"
        time.sleep(0.02)
    process = Path(f"/proc/{server.pid}")
    if not all(str(library) in (process / "maps").read_text() for library in side.libraries):
        return "the server did not load this build's libraries"

    descriptors, runs, resident = count_descriptors(process), 0, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(SAMPLES):
            runs += sum(pool.map(loop, [side] * CLIENTS, [seconds / SAMPLES] * CLIENTS))
            resident.append(at_rest(process, descriptors))
            print(f"{runs} runs: {resident[-1]} KiB, {descriptors} descriptors", flush=True)

    output = log.read_text(errors="replace")
    if errors := [line for line in filter(ERROR.search, output.splitlines())
                  if not ROUTINE.search(line)]:
        return "\n".join(["the server printed errors:", *errors[:10]])
    if (paths := set(CONNECTED.findall(output))) != {side.path}:
        return f"the server's connections were over {paths}"
    growth = max(resident[SAMPLES // 2:]) - max(resident[:SAMPLES // 2])
    print(f"the second half peaked {growth} KiB above the first")
    return "the server's memory grows" if growth > SLACK_KIB else None


def main(build: Path, adapter: str, seconds: float) -> str | int | None:
    if not shutil.which("dapltest"):
        print("SKIP: Debian's dapl2-utils is not installed")
        return 77
    side = loopback(build, adapter)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(build / "lib"),
                   "DAT_OVERRIDE": str(side.conf), "DAPPLE_LOG": "info"}
    command = ["stdbuf", "-oL", *CASE.server.command.format(ia=adapter).split()]
    with (tempfile.NamedTemporaryFile("ab") as log,
          subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server):
        try:
            return soak(side, server, Path(log.name), seconds)
        finally:
            server.kill()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2], float(sys.argv[3])))
