"""Runs a case between two sides, and finds what is wrong with the outcome."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from legacy.cases import TOO_SHORT, Case, Run
from legacy.process import Outcome, Process

ERROR = re.compile(r"\berr\b|error|fail|unexpected|warn|wrong|cannot|couldn't|mismatch|!=", re.I)
CONNECTED = re.compile(r"dapple: info: connected to \S+ over (\w+)")
RESOLVED = re.compile(r"dapple: info: datagrams to \S+ go over (\w+)")
ROUTINE = re.compile(r"dapple: info: ")


def debian_libraries() -> Path:
    return next(Path("/usr/lib").glob("*/libdaplofa.so.2")).parent


@dataclass(frozen=True)
class Side:
    """Where a program runs, and on what."""

    build: Path
    conf: Path
    adapter: str
    address: str
    path: str | None  # the path that connections must report; OFA's provider reports none
    ofa_registry: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)  # environment variables
    start: Callable[..., Process] = Process
    seconds: float = 60

    @property
    def libraries(self) -> set[Path]:
        """The registry and the provider that a program must load, and it must load no other."""
        entries = (shlex.split(line, comments=True) for line in self.conf.read_text().splitlines()
                   if line.startswith(f"{self.adapter} "))
        provider = debian_libraries() / next(entries)[4]
        tls = [self.build / "lib/libdapple-tls.so.1"] if "DAPPLE_KEY_FILE" in self.settings else []
        return {file.resolve() for file in (self._registry_folder / "libdat2.so.2", provider, *tls)}

    def launch(self, run: Run, server_address: str) -> Process:
        environment = {"PATH": f"{self.build}/bin:{os.environ['PATH']}",
                       "LD_LIBRARY_PATH": str(self._registry_folder),
                       "DAT_OVERRIDE": str(self.conf), "DAPPLE_LOG": "info", **self.settings}
        command = run.command.format(ia=self.adapter, address=server_address)
        return self.start(shlex.split(command), environment, self.seconds)

    @property
    def _registry_folder(self) -> Path:
        return debian_libraries() if self.ofa_registry else self.build / "lib"


def loopback(build: Path, adapter: str) -> Side:
    """An adapter of the tests' dat.conf."""
    path = "shm" if adapter.startswith("shm") else "tcp"
    return Side(build, build / "test/dat.conf", adapter, "127.0.0.1", path)


def faults(case: Case, run: Run, side: Side, outcome: Outcome) -> Iterator[str]:
    if outcome.status is None:
        yield "it did not finish"
    elif outcome.status != 0:
        yield f"its exit status is {outcome.status}"
    if outcome.libraries != side.libraries:
        yield (f"it loaded {sorted(map(str, outcome.libraries))}, "
               f"not {sorted(map(str, side.libraries))}")
    for pattern, times in Counter(run.expect).items():
        if (found := len(re.findall(pattern, outcome.output))) < times:
            yield f"it printed /{pattern}/ {found} times, not {times}"
    harmless = [pattern for pattern in (ROUTINE, case.harmless, run.harmless) if pattern]
    for line in dict.fromkeys(filter(ERROR.search, outcome.output.splitlines())):
        if not any(re.search(pattern, line) for pattern in harmless):
            yield f"it printed an error: {line.strip()}"
    paths = Counter((RESOLVED if case.datagrams else CONNECTED).findall(outcome.output))
    path = "udp" if case.datagrams and side.path in ("tcp", "shm") else side.path
    if path and (paths.keys() - {path} or paths[path] < case.connections):
        yield f"its connections are {dict(paths)}, not at least {case.connections} over {path}"


def report(case: Case, run: Run, side: Side, outcome: Outcome) -> tuple[list[str], str]:
    """The faults, and the end of the output to show beside them."""
    title = f"{'server' if run is case.server else 'client'} on {side.adapter}"
    found = [f"{title}: {fault}" for fault in faults(case, run, side, outcome)][:12]
    lines = [line for line in outcome.output.splitlines() if line.strip()]
    return found, "\n    ".join([f"--- {title}: {run.command}", *lines[-30:]])


def run_client(case: Case, run: Run, side: Side, server_address: str) -> tuple[list[str], str]:
    """Goes on to a longer run only if brevity is all that was wrong."""
    outcome = side.launch(run, server_address).finish()
    if run.longer and TOO_SHORT in outcome.output:
        rest = replace(outcome, output=outcome.output.replace(TOO_SHORT, ""))
        if not any(faults(case, replace(run, expect=()), side, rest)):
            return run_client(case, run.longer, side, server_address)
    return report(case, run, side, outcome)


def check(case: Case, server: Side, client: Side) -> str | None:
    """Runs the case once. Returns an account of its failure, or None if it passed."""
    reports = []
    serving = case.server and server.launch(case.server, server.address)
    sound = not serving or ((not case.announces
                             or serving.hold_announcement(client.adapter, client.address))
                            and serving.wait_for(case.ready))
    for run in case.clients:
        if sound:
            reports.append(run_client(case, run, client, server.address))
            sound = not reports[-1][0]
    if serving:
        reports.append(report(case, case.server, server, serving.finish(None if sound else 2)))
    found = [fault for some, _ in reports for fault in some]
    if sound and not found:
        return None
    return "\n".join([*(found or ["the server never became ready"]),
                      *(output for _, output in reports)])
