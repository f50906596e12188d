"""One program under test, with its output, a deadline and a record of what it loaded."""

import contextlib
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ANNOUNCEMENT_PORT = 15828
ANNOUNCEMENT_SIZE = 128
ADDRESS_OFFSET = 23
ADAPTER_NAME_OFFSET = 32
USUAL_DESCRIPTOR_LIMIT = 1024


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if the program had to be killed
    output: str
    libraries: frozenset[Path]


class Process:
    """Methods take and return plain values, so that another machine can call them by proxy."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], seconds: float):
        self._deadline = time.monotonic() + seconds
        self._listener: socket.socket | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="dapple-test-")
        self._output = Path(self._folder.name, "output")
        with self._output.open("ab") as output:
            self._child = subprocess.Popen(
                ["prlimit", f"--nofile={USUAL_DESCRIPTOR_LIMIT}", "stdbuf", "-oL", *command],
                env={**environment, "LD_DEBUG": "files",
                     "LD_DEBUG_OUTPUT": f"{self._folder.name}/loader"},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        weakref.finalize(self, self._child.kill)

    def wait_for(self, text: str) -> bool:
        """Whether the program printed the text before it ended or ran out of time."""
        while text not in self._output.read_text(errors="replace"):
            if not self._pause():
                return False
        return True

    def hold_announcement(self, client_adapter: str, client_address: str) -> bool:
        """Takes a dtest server's announcement, and offers it again for the real client.

        The server sends its address and adapter name to the first caller, and only then creates
        its service point, so a quick client can be refused. With the announcement held here, the
        client need not start until the server is ready, and can be given its own adapter.
        """
        while True:
            try:
                server = socket.create_connection(("127.0.0.1", ANNOUNCEMENT_PORT))
                break
            except ConnectionRefusedError:
                if not self._pause():
                    return False
        with server:
            original = server.recv(ANNOUNCEMENT_SIZE, socket.MSG_WAITALL)
            # dtestx waits for the client's in return, to use for datagrams.
            number = int.from_bytes(socket.inet_aton(client_address), sys.byteorder)
            server.sendall(original[:ADDRESS_OFFSET] + b"%08x" % number
                           + original[ADAPTER_NAME_OFFSET - 1:])
        renamed = original[:ADAPTER_NAME_OFFSET] + client_adapter.encode()
        announcement = renamed.ljust(ANNOUNCEMENT_SIZE, b"\0")
        self._listener = socket.create_server(("", ANNOUNCEMENT_PORT))
        threading.Thread(target=self._announce, args=(announcement,), daemon=True).start()
        return True

    def finish(self, patience: float | None = None) -> Outcome:
        """Waits for the end: until the deadline, or for `patience` seconds if that is given."""
        try:
            status = self._child.wait(patience or self._deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            status = None
            self._child.kill()
            self._child.wait()
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._listener.close()
        with self._folder as folder:
            loader = "".join(log.read_text() for log in Path(folder).glob("loader.*"))
            started = re.findall(r"calling init: (.*/libda[tp].*)", loader)
            return Outcome(status, self._output.read_text(errors="replace"),
                           frozenset(Path(library).resolve() for library in started))

    def _announce(self, announcement: bytes) -> None:
        with contextlib.suppress(OSError), self._listener.accept()[0] as client:
            client.sendall(announcement)

    def _pause(self) -> bool:
        """Sleeps briefly, unless the program has ended or its time is up."""
        if self._child.poll() is not None or time.monotonic() > self._deadline:
            return False
        time.sleep(0.02)
        return True
