"""Runs the example block server against its client, and against clients that misbehave.

Usage: block_test.py PROGRAM ADAPTER, in a network namespace of its own.
"""

import contextlib
import socket
import subprocess
import sys
import threading
import unittest
from pathlib import Path

PROGRAM, ADAPTER = sys.argv[1:3]
HOST, PORT = "127.0.0.1", 7100
PATIENCE = 60


class BlockServer(unittest.TestCase):
    def start(self, role: str, *arguments: str) -> subprocess.Popen:
        process = self.stack.enter_context(subprocess.Popen(
            [PROGRAM, role, ADAPTER, HOST, str(PORT), *arguments],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        self.addCleanup(process.kill)
        self.addCleanup(watchdog.cancel)
        return process

    def finish(self, process: subprocess.Popen, status: int = 0) -> str:
        text = process.stdout.read()
        self.assertEqual(process.wait(), status, text)
        return text

    def visit(self, name: str, block: int, status: int = 0) -> str:
        return self.finish(self.start("client", name, str(block)), status)

    def await_lines(self, *lines: str) -> None:
        missing, heard = set(lines), []
        while missing:
            heard.append(self.server.stdout.readline())
            self.assertTrue(heard[-1], f"the server ended without {missing}: {heard}")
            missing.discard(heard[-1].rstrip())

    def dial(self, text: bytes) -> socket.socket:
        plain = self.stack.enter_context(socket.create_connection((HOST, PORT), PATIENCE))
        plain.sendall(text)
        return plain

    def setUp(self) -> None:
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)
        self.server = self.start("server")
        self.await_lines("listening")

    def tearDown(self) -> None:
        self.assertIn("data verified", self.visit("last", 63))
        self.server.terminate()
        self.finish(self.server)

    def test_a_block_keeps_what_the_last_client_wrote(self) -> None:
        self.assertEqual(self.visit("first", 5), 'block 5 was signed ""\ndata verified\n')
        self.assertEqual(self.visit("second", 5), 'block 5 was signed "first"\ndata verified\n')
        self.assertIn('signed ""', self.visit("third", 6))

    def test_more_clients_than_receives_at_once_and_than_places_in_all(self) -> None:
        descriptors = Path(f"/proc/{self.server.pid}/fd")
        counts = []
        for wave in range(4):
            names = [f"c{wave}-{block}" for block in range(20)]
            clients = [self.start("client", name, str(block)) for block, name in enumerate(names)]
            for client in clients:
                self.assertIn("data verified", self.finish(client))
            self.await_lines(*(f"{name}: left" for name in names))
            counts.append(len(list(descriptors.iterdir())))
        self.assertLess(counts[-1], counts[0] + 20)

    def test_a_block_that_does_not_exist_ends_only_that_client(self) -> None:
        self.assertIn("ended the connection", self.visit("greedy", 64, status=1))
        self.await_lines("greedy: bad request", "greedy: left")

    def test_bad_logins_are_refused(self) -> None:
        for text in b"HELLO\n", b"LOGIN " + b"x" * 100, b"LOGIN \x1b\n":
            self.dial(text)
            self.await_lines("login: refused")
        self.dial(b"LOG").close()
        self.await_lines("login: hung up")

    def test_clients_that_stall_or_do_not_convert_hold_up_nobody(self) -> None:
        self.dial(b"LOGIN slo")
        quiet, chatty = self.dial(b"LOGIN quiet\r\n"), self.dial(b"LOGIN chatty\n")
        for plain in quiet, chatty:
            self.assertEqual(plain.recv(3), b"OK\n")
        self.assertIn("data verified", self.visit("prompt", 0))
        chatty.sendall(b"more text\n")
        quiet.close()
        self.await_lines("chatty: lost", "quiet: lost")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
