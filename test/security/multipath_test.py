"""Checked traffic between two hosts with two links."""

import os
import select
import subprocess
import sys
import time
import unittest
from pathlib import Path

from security.two_links import LINKS, two_hosts

BUILD = Path(os.environ["BUILD_TREE"])
MIB = 1 << 20


class Multipath(unittest.TestCase):
    def setUp(self) -> None:
        self.near, self.far = self.enterContext(two_hosts())

    def begin(self, mebibytes: int, near: str = "on", far: str = "on", **settings: str) -> None:
        self.server = self.far.serve(BUILD, multipath=far, **settings)
        self.client = self.near.stream_to(self.far, BUILD, f"--count={mebibytes}", multipath=near, **settings)

    def await_traffic(self, mebibytes: int, *links: int) -> None:
        before = {link: self.near.bytes_sent(link) for link in links}
        for _ in range(600):
            if all(self.near.bytes_sent(link) - before[link] > mebibytes * MIB for link in links):
                return
            time.sleep(0.1)
        self.fail(f"no traffic on one of the links {links}")

    def expect_success(self) -> None:
        output, log = self.client.communicate(timeout=120)
        self.assertEqual(self.client.returncode, 0, output + log)

    def outlive(self, fault: str, survivor: int, repair: str, **settings: str) -> None:
        """The fault lasts 6 s, far beyond the time-out. The tool's last call needs the repair."""
        self.begin(110, peer_timeout="1", **settings)
        self.await_traffic(1, *LINKS)
        self.far.shell(fault)
        self.await_traffic(75, survivor)
        self.far.shell(repair)
        self.expect_success()

    def test_traffic_outlives_the_first_link(self) -> None:
        self.outlive("ip link set link1 down", 2, "ip link set link1 up")

    def test_traffic_with_a_key_outlives_the_second_link(self) -> None:
        self.outlive("ip link set link2 down", 1, "true", key_file=f"{BUILD}/test/key")

    def test_traffic_outlives_a_link_that_fails_in_silence(self) -> None:
        self.outlive("ip address flush dev link1", 2, f"ip address add {self.far.address(1)}/24 dev link1")

    def test_the_loss_of_both_links_breaks_the_connection_at_both_ends(self) -> None:
        self.far.shell("echo 1 >/proc/sys/net/mptcp/close_timeout || true")  # from Linux 6.7
        self.begin(2000, peer_timeout="1")
        self.await_traffic(1, *LINKS)
        self.far.shell("ip link set link1 down; ip link set link2 down")
        for process in self.client, self.server:
            self.assertTrue(select.select([process.stderr], [], [], 90)[0], process.args)
            self.assertIn("lost the connection", process.stderr.readline())

    def expect_plain_tcp(self, **ends: str) -> None:
        self.begin(8, **ends)
        self.expect_success()
        self.assertLess(self.near.bytes_sent(2), MIB / 10)

    def test_a_listener_without_it_gets_plain_tcp(self) -> None:
        self.expect_plain_tcp(far="off")

    def test_a_caller_without_it_gets_plain_tcp(self) -> None:
        self.expect_plain_tcp(near="off")


if __name__ == "__main__":
    if subprocess.run(["ip", "mptcp", "limits"], capture_output=True, check=False).returncode:
        print("SKIP: this kernel has no Multipath TCP")
        sys.exit(77)
    unittest.main()
