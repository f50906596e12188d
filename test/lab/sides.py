"""The lab's machines, adapters and software stacks, as sides that a case can run on."""

import time
from dataclasses import dataclass
from multiprocessing.managers import BaseManager
from pathlib import Path

from legacy.cases import Case, Run
from legacy.judge import Side
from legacy.process import Process

DEVICES = {"siw": "10.77.2.2", "rxe": "10.77.3.2"}
HOST = "10.77.2.1"
SECONDS = 120  # for one program, under emulation on a busy machine


class Host(BaseManager):
    """Starts programs on the host for the guest, over the link that only those two are on."""

    def __init__(self) -> None:
        super().__init__((HOST, 18500), b"lab")


Host.register("Process", Process)


@dataclass(frozen=True)
class Lab:
    build: Path

    @property
    def conf(self) -> Path:
        return self.build / "test/lab.conf"

    @property
    def records(self) -> Path:
        """The one folder that host and guest both write. It keeps the last run's logs."""
        return self.build / "test/lab-records"

    def dapple(self, device: str, **details) -> Side:
        return Side(self.build, self.conf, device, DEVICES[device], "verbs", seconds=SECONDS,
                    **details)

    def software(self, device: str, **details) -> Side:
        return Side(self.build, self.conf, f"{device}-socket", DEVICES[device], "tcp",
                    seconds=SECONDS, **details)

    def ofa(self, device: str) -> Side:
        return Side(self.build, self.conf, f"ofa-{device}", DEVICES[device], None, seconds=SECONDS,
                    ofa_registry=True)

    def ofa_provider(self, device: str) -> Side:
        """Under Dapple's registry, from the dat.conf that Debian installs."""
        name = {"siw": "ofa-v2-iwarp", "rxe": "ofa-v2-cma-roe-eth3"}[device]
        return Side(self.build, Path("/etc/dat.conf"), name, DEVICES[device], None, seconds=SECONDS)

    def host(self, **details) -> Side:
        deadline = time.monotonic() + SECONDS
        while not (self.records / "host-ready").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        host = Host()
        host.connect()
        return Side(self.build, self.conf, "host", HOST, "tcp", start=host.Process, seconds=SECONDS,
                    **details)


def peer(scene: str, program: str = "lab-peer") -> Case:
    """See peer.cpp."""
    client, server = (Run(f"{program} {role} {{ia}} {{address}} {scene}", ("data verified",))
                      for role in ("client", "server"))
    return Case((client,), server, ready="listening")
