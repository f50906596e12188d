"""Reads from the wire that a Write to the previous release, which acknowledges none, is proved."""

import contextlib
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from lab.sides import peer
from legacy.judge import Side, check

RELAY = "127.0.0.2"
PORT = 18516  # lab-peer's
SECONDS = 30
# An FPDU with a Read Request for no bytes. Its MSN is 2, since the first such Read is the RTR.
EMPTY_READ = re.compile(rb"\0\x2e\x41\x41\0{4}\0\0\0\x01\0\0\0\x02\0{4}.{12}\0{4}", re.DOTALL)


def forward(source: socket.socket, sink: socket.socket) -> bytes:
    seen = bytearray()
    source.settimeout(SECONDS)
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            seen += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    return bytes(seen)


def relay(listener: socket.socket, address: str) -> bytes:
    """Carries one connection, and returns what its client sent."""
    with (contextlib.suppress(OSError), listener.accept()[0] as client,
          socket.create_connection((address, PORT)) as server, ThreadPoolExecutor() as pool):
        pool.submit(forward, server, client)
        return forward(client, server)
    return b""


def follows_write(target: Side, writer: Side) -> str | None:
    with socket.create_server((RELAY, PORT)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(SECONDS)
        sent = pool.submit(relay, listener, target.address)
        failure = check(peer("transfer"), replace(target, address=RELAY), writer)
        asked = EMPTY_READ.search(sent.result())
    return failure or (None if asked else "no empty Read followed the signalled Write")
