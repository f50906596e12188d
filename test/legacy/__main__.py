"""Runs one case on one adapter, in a network namespace of its own.

usage: python3 -m legacy BUILD ADAPTER CASE
       python3 -m legacy      lists every ADAPTER.CASE
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from legacy.cases import CASES, DATAGRAM_CASES
from legacy.judge import Side, check, loopback
from legacy.process import Process

ADAPTERS = ("tcp", "fallback", "shm", "tcp-ib", "shm-ib")


def names() -> Iterator[str]:
    for adapter in ADAPTERS:
        yield from (f"{adapter}.{name}" for name, case in CASES.items()
                    if case.needs_ib == adapter.endswith("-ib"))
    yield from ("tcp-nocrc.dtest-large", "tcp-nocrc.dtest-all-sizes", "tcp-nocrc.dapltest-threads")
    yield from ("veth.dtest", "veth.socket-example")
    yield from (f"veth.{name}" for name in DATAGRAM_CASES)


@contextmanager
def two_hosts(build: Path, settings: str = "") -> Iterator[tuple[Side, Side]]:
    """This namespace and a new one, joined by veth. Shared memory is on, and must not be chosen."""
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with (subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as far,
          tempfile.NamedTemporaryFile("w") as conf):
        far.stdout.readline()
        enter = ["nsenter", "--net", f"--target={far.pid}"]
        subprocess.run(f"ip link add near type veth peer name far netns {far.pid}".split(),
                       check=True)
        sides = []
        for link, address, prefix in ("near", "10.77.1.1", []), ("far", "10.77.1.2", enter):
            subprocess.run([*prefix, "ip", "-batch", "-"], check=True, text=True,
                           input=f"address add {address}/24 dev {link}\nlink set {link} up\n")
            print(f'{link} u2.0 nonthreadsafe default "{build}/lib/libdapple-socket.so.2"',
                  f'dapple.2.0 "{address} 0" "{settings}"', file=conf, flush=True)
            sides.append(Side(build, Path(conf.name), link, address, "tcp"))
        yield sides[0], replace(
            sides[1], start=lambda command, *rest: Process([*enter, *command], *rest))


def main(build: Path, adapter: str, name: str) -> str | None:
    case = (CASES | DATAGRAM_CASES)[name]
    if adapter == "veth":
        with two_hosts(build, "extension=ib" if case.needs_ib else "") as (server, client):
            return check(case, server, client)
    side = loopback(build, adapter)
    return check(case, side, side)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            print(*names(), sep=";", end="")
        case [folder, adapter_name, case_name]:
            sys.exit(main(Path(folder).resolve(), adapter_name, case_name))
        case _:
            sys.exit(__doc__)
