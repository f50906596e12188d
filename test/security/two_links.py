"""Two hosts, made of namespaces, with two links between them.

usage: isolate python3 two_links.py BUILD on|off SECONDS    prints the MiB/s with that `multipath`
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

LINKS = (1, 2)
RATE = "100mbit"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class Host:
    def __init__(self, stack: ExitStack, number: int) -> None:
        self.stack, self.number = stack, number
        # The namespace lasts until `cat` reads the end of its input.
        holder = stack.enter_context(subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, **PIPES))
        holder.stdout.readline()
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net"]

    def address(self, link: int) -> str:
        return f"10.77.{link}.{self.number}"

    def shell(self, script: str) -> str:
        return subprocess.check_output([*self.enter, "sh", "-ec", script], text=True)

    def configure(self) -> None:
        self.shell("ip link set lo up; ip mptcp limits set subflows 4 add_addr_accepted 4")
        for link in LINKS:
            self.shell(f"ip address add {self.address(link)}/24 dev link{link}; ip link set link{link} up;"
                       f"tc qdisc add dev link{link} root tbf rate {RATE} burst 256k latency 20ms")
        self.shell(f"ip mptcp endpoint add {self.address(2)} dev link2 signal")

    def bytes_sent(self, link: int) -> int:
        return json.loads(self.shell(f"ip -json -stats link show link{link}"))[0]["stats64"]["tx"]["bytes"]

    def perf(self, build: Path, *words: str, **settings: str) -> subprocess.Popen:
        conf = self.stack.enter_context(tempfile.NamedTemporaryFile("w"))
        print('a u2.0 nonthreadsafe default libdapple-socket.so.2 dapple.2.0 "" ""', file=conf, flush=True)
        variables = {f"DAPPLE_{key.upper()}": value for key, value in settings.items()}
        process = self.stack.enter_context(subprocess.Popen(
            [*self.enter, build / "bin/dapple", "perf", *words], **PIPES,
            env=os.environ | {"DAT_OVERRIDE": conf.name} | variables))
        self.stack.callback(process.kill)
        return process

    def serve(self, build: Path, **settings: str) -> subprocess.Popen:
        server = self.perf(build, "--server", **settings)
        self.shell("for try in $(seq 1000); do ss -Hltn | grep -q . && exit; sleep 0.02; done; false")
        return server

    def stream_to(self, peer: "Host", build: Path, length: str, **settings: str) -> subprocess.Popen:
        return self.perf(build, f"--client={peer.address(1)}", "--test=stream", "--op=write", "--wait=block",
                         "--size=1M", "--check", "--json", length, **settings)


@contextmanager
def two_hosts() -> Iterator[tuple[Host, Host]]:
    with ExitStack() as stack:
        near, far = Host(stack, 1), Host(stack, 2)
        for link in LINKS:
            near.shell(f"ip link add link{link} type veth peer name link{link} netns {far.pid}")
        near.configure()
        far.configure()
        yield near, far


if __name__ == "__main__":
    tree, multipath, seconds = Path(sys.argv[1]), *sys.argv[2:]
    with two_hosts() as (client, serving):
        serving.serve(tree, multipath=multipath)
        stream = client.stream_to(serving, tree, f"--time={seconds}", multipath=multipath)
        print(json.loads(stream.communicate()[0])[0]["mib_per_s"])
