"""Runs one of Debian's programs under the `dapple run` of an unpacked tarball, as an ordinary user.

usage: python3 -m portable.programs PREFIX WHERE CASE...

WHERE is tcp or shm, in a network namespace, or else siw or rxe, in the lab's guest.
"""

import os
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from lab.sides import DEVICES, SECONDS
from legacy.cases import CASES
from legacy.judge import Side, check
from legacy.process import Outcome, Process
from portable.release import NOBODY


@dataclass(frozen=True)
class Tarball(Side):
    @property
    def libraries(self) -> set[Path]:
        return {(self.build / "lib" / name).resolve()
                for name in ("libdat2.so.2", "libdapple-verbs.so.2")}


class UnderRun(Process):
    def finish(self, patience: float | None = None) -> Outcome:
        """The registry may also load the socket provider, to ask it about an interface."""
        outcome = super().finish(patience)
        return replace(outcome, libraries=frozenset(
            it for it in outcome.libraries if it.name != "libdapple-socket.so.2"))


def main(prefix: Path, where: str, names: list[str]) -> str | None:
    def under_run(command: list[str], environment: dict[str, str], seconds: float) -> Process:
        del environment["LD_LIBRARY_PATH"]
        return UnderRun([f"{prefix}/bin/dapple", "run", "--", *command], environment, seconds)

    # In a user namespace, root is an ordinary user already.
    if os.geteuid() == 0 and Path("/proc/self/uid_map").read_text().split()[2] != "1":
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    os.chdir("/")
    address = DEVICES.get(where, "127.0.0.1")
    with tempfile.NamedTemporaryFile("w") as conf:
        print(f'dapple u2.0 nonthreadsafe default libdapple-verbs.so.2 dapple.2.0 "{address} 0" ""',
              file=conf, flush=True)
        side = Tarball(prefix, Path(conf.name), "ofa-v2-iwarp" if where == "siw" else "ofa-v2-ib0",
                       address, "verbs" if where in DEVICES else where, start=under_run,
                       settings={"DAPPLE_SHM": "on" if where == "shm" else "off"}, seconds=SECONDS)
        return "\n".join(f"{name}: {fault}" for name in names
                         if (fault := check(CASES[name], side, side))) or None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
