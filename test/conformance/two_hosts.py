"""dapple-conformance between this network namespace and a second one, with a cable between them.

usage: isolate two_hosts.py BUILD sample|mishaps|suite
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NEAR, FAR = "198.51.100.1", "198.51.100.2"  # reserved for examples by RFC 5737
PORT = 18516
SUITE, SELF_TEST = "dapple-conformance", "conformance-self-test"
SKIPS = {"a way to pause the peer (it is on another host)", "a second process on this host",
         "an adapter with an IPv6 address"}


class Hosts:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder = build, folder
        (folder / "dat.conf").write_text(
            f'cable u2.0 nonthreadsafe default "{build}/lib/libdapple-socket.so.2" dapple.2.0 '
            '"cable 0" "shm=off"\n')
        os.environ["DAT_OVERRIDE"] = str(folder / "dat.conf")
        # It holds the second namespace until this process ends.
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        self.enter = {NEAR: [], FAR: ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]}
        if subprocess.call(f"ip link add cable type veth peer cable netns {self.holder.pid}".split()):
            print("SKIP: veth devices")
            sys.exit(77)
        for address, enter in self.enter.items():
            subprocess.run([*enter, "ip", "-batch", "-"], check=True, text=True, input=(
                f"link set lo up\naddress add {address}/24 dev cable\nlink set cable up\n"))

    def start(self, host: str, program: str, *options: str) -> subprocess.Popen:
        command = [self.build / "bin" / program, "--ia", "cable", "--report", self.folder / host]
        return subprocess.Popen([*self.enter[host], "timeout", "800", *command, *options], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def listen(self, program: str, *options: str) -> subprocess.Popen:
        listener = self.start(FAR, program, "--listen", *options)
        assert "Waiting on port" in listener.stdout.readline()
        return listener

    def call(self, program: str, *options: str) -> subprocess.Popen:
        return self.start(NEAR, program, "--peer", FAR, *options)

    def report(self, host: str) -> str:
        return (self.folder / host).read_text()


def expect(process: subprocess.Popen, status: int, *patterns: str) -> None:
    output = process.communicate()[0]
    assert process.returncode == status, f"status {process.returncode}\n{output}"
    for pattern in patterns:
        assert re.search(pattern, output), f"no /{pattern}/ in\n{output}"


def suite(hosts: Hosts, only: str = "*") -> None:
    listener = hosts.listen(SUITE, "--path", "tcp", "--gtest_brief=1")
    caller = hosts.call(SUITE, "--path", "tcp", "--gtest_brief=1", "--time-scale", "3",
                        f"--gtest_filter={only}")
    with ThreadPoolExecutor(2) as readers:  # neither may wait for room in its pipe
        list(readers.map(expect, (caller, listener), (0, 0)))
    for own, other in (NEAR, FAR), (FAR, NEAR):
        report = hosts.report(own)
        assert re.findall(r"^Address +(.*)", report, re.M) == [own, other], report
        assert f"Results of {only}, at time scale 3" in report, report
        assert re.search(r"^Device +none\nrdma-core +not loaded$", report, re.M), report
        assert set(re.findall("skipped: lacks (.*)", report)) == SKIPS, report
    print(hosts.report(NEAR))


def sample(hosts: Hosts) -> None:
    """The tests that know about two hosts, and a few that lean hard on the side channel."""
    suite(hosts, "*real_addresses*:*every_process:*.point_6*:*.rule_12*:*.rule_19*:"
                 "*abrupt_cuts*:*death_of_an_idle*:*normal_exit*:States.post_send*:*Allow.*")


def mishaps(hosts: Hosts) -> None:
    """A side's failure is both hosts', and a host that is absent, lost or unlike is named."""
    pairs = "--gtest_filter=*.fails:*.crashes:*.skips:*.passes"
    for process in hosts.listen(SELF_TEST), hosts.call(SELF_TEST, pairs):
        expect(process, 1, r"Mishap +1 +2 +1\n +1 skipped: lacks a capability")
    for host in NEAR, FAR:
        assert re.search(r"Mishap.fails\n.*\nPassive side: dat_pz_free.*\nThe other side had "
                         r"reached(.|\n)*Active side: crashed", hosts.report(host))

    for process in hosts.listen(SUITE), hosts.call(SELF_TEST):
        expect(process, 2, "Use the same release on both")
    expect(hosts.call(SUITE, "--time-scale", "0.02"), 2, "Connection refused.*--listen")

    listener = hosts.listen(SUITE)
    with socket.create_connection((FAR, PORT)) as stranger:
        stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
        expect(listener, 2, "not the same release of this program")

    listener = hosts.listen(SELF_TEST)
    caller = hosts.call(SELF_TEST, "--gtest_filter=*.hangs:*.passes", "--time-scale", "0.05")
    assert any("RUN" in line for line in listener.stdout)
    listener.terminate()
    listener.wait()
    expect(caller, 1, "lost the other host")

    expect(hosts.call(SUITE, "--listen"), 2, "not both")
    expect(hosts.call(SUITE, "--port", "65536"), 2, "from 1 to 65535")
    expect(hosts.call(SUITE, "--report", "/nowhere/report"), 2, "cannot write /nowhere/report")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run = {"sample": sample, "mishaps": mishaps, "suite": suite}[sys.argv[2]]
        run(Hosts(Path(sys.argv[1]), Path(scratch)))
