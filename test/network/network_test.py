"""Checks the address that an adapter publishes and listens on, from hosts made of namespaces.

usage: isolate python3 network_test.py PROBE PROVIDER [TEST...]
"""

import os
import subprocess
import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

PROBE, PROVIDER = sys.argv[1:3]
FALLS_BACK = "libdapple-verbs" in PROVIDER
UNSHARE = ["unshare", "--net", "--uts", "--mount"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class Host:
    """A network, a name and an /etc/hosts of its own. It starts with loopback alone."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # The namespaces last until `cat` reads the end of its input.
        holder = stack.enter_context(subprocess.Popen(
            [*UNSHARE, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, **PIPES))
        holder.stdout.readline()
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount"]
        self.ip("link set lo up")

    def shell(self, script: str) -> None:
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)

    def ip(self, *commands: str) -> None:
        subprocess.run([*self.enter, "ip", "-batch", "-"], input="\n".join(commands), text=True,
                       check=True)

    def configure(self, interface: str, *addresses: str) -> None:
        self.ip(f"link set {interface} up", *(
            f"address add {address} dev {interface}{' nodad' * (':' in address)}"
            for address in addresses))

    def add(self, interface: str, *addresses: str, carrier: bool = True) -> None:
        """An interface that leads to no other host."""
        self.ip(f"link add {interface} type veth peer name {interface}-end",
                f"link set {interface}-end {'up' if carrier else 'down'}")
        self.configure(interface, *addresses)

    def take_name(self, name: str, hosts: str) -> None:
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{hosts}\n")
        self.shell(f"hostname {name}; mount --bind '{self.folder}/hosts' /etc/hosts")

    def start(self, *arguments: str, where: str = "", **variables: str) -> subprocess.Popen:
        conf = self.folder / "dat.conf"
        conf.write_text(f'probe u2.0 nonthreadsafe default "{PROVIDER}" dapple.2.0 "{where}" ""\n')
        process = self.stack.enter_context(subprocess.Popen(
            [*self.enter, PROBE, *arguments], **PIPES,
            env=os.environ | {"DAT_OVERRIDE": str(conf)} | variables))
        self.stack.callback(process.kill)
        return process

    def probe(self, *arguments: str, **options: str) -> tuple[str, str]:
        """What the probe prints, and what Dapple logs."""
        output, log = self.start(*arguments, **options).communicate(timeout=60)
        return output.strip(), log


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.host = Host(self.stack)

    def add_peer(self, own: list[str], peers: list[str]) -> Host:
        peer = Host(self.stack)
        self.host.ip(f"link add cable type veth peer name cable netns {peer.pid}")
        self.host.configure("cable", *own)
        peer.configure("cable", *peers)
        return peer

    def expect(self, address: str, where: str = "", **variables: str) -> None:
        self.assertEqual(self.host.probe("address", where=where, **variables), (address, ""))

    def expect_one_warning(self, address: str, where: str, *words: str) -> None:
        output, log = self.host.probe("address", where=where)
        self.assertEqual(output, address)
        self.assertEqual(log.count("dapple: warning"), 1, log)
        for word in words:
            self.assertIn(word, log)

    def expect_absent(self, where: str, default: str) -> None:
        output, _ = self.host.probe("address", where=f"{where} fallback=off")
        self.assertEqual(output, "DAT_INVALID_ADDRESS")
        if FALLS_BACK:
            self.expect_one_warning(default, where, where.split()[0], default)

    def connect(self, caller: Host, address: str = "", where: str = "") -> str:
        """Calls `address`, or the published one. Returns the caller as the server saw it."""
        server = self.host.start("serve", where=where)
        published, port = server.stdout.readline().split()
        failure, _ = caller.probe("call", address or published, port)
        if failure:
            return failure
        seen, log = server.communicate(timeout=60)
        self.assertEqual(server.returncode, 0, seen + log)
        return seen.strip()


class DefaultAddress(Case):
    def test_is_loopback_only_where_nothing_is_configured(self) -> None:
        self.host.add("eth0", "169.254.3.4/16", "fe80::7/64")
        self.expect("127.0.0.1")
        self.assertIn("no other host can connect", self.host.probe("address", DAPPLE_LOG="info")[1])

    def test_follows_the_default_route_with_the_least_metric_and_its_source(self) -> None:
        self.host.add("eth0", "10.1.0.1/24")
        self.host.add("eth1", "10.2.0.1/24", "10.2.0.2/24")
        self.host.ip("route add default via 10.1.0.9 metric 20",
                     "route add default via 10.2.0.9 metric 10 src 10.2.0.2")
        self.expect("10.2.0.2")

    def test_without_a_default_route_passes_over_what_is_of_no_use(self) -> None:
        self.host.configure("lo", "10.9.9.9/32")
        self.host.add("resting", "10.1.0.1/24")
        self.host.ip("link set resting down")
        self.host.add("unplugged", "10.2.0.1/24", carrier=False)
        self.host.add("unset", "169.254.3.4/16")
        self.host.add("six", "fd00:6::1/64")
        self.host.add("good", "10.3.0.1/24")
        self.expect("10.3.0.1")
        self.host.ip("route add default dev unset")
        self.expect("10.3.0.1")

    def test_serves_an_isolated_network(self) -> None:
        peer = self.add_peer(["10.1.0.1/24"], ["10.1.0.2/24"])
        self.assertEqual(self.connect(peer), "10.1.0.2")

    def test_serves_hosts_with_only_ipv6(self) -> None:
        peer = self.add_peer(["fd00:1::1/64"], ["fd00:1::2/64"])
        self.expect("fd00:1::1")
        self.assertEqual(self.connect(peer), "fd00:1::2")
        self.assertEqual(self.connect(peer, where="cable 0"), "fd00:1::2")

    def test_follows_an_ipv6_default_route(self) -> None:
        self.host.add("eth0", "fd00:1::1/64")
        self.host.add("eth1", "fd00:2::1/64")
        self.host.ip("route add default via fd00:2::9")
        self.expect("fd00:2::1")


class EveryAddress(Case):
    def test_means_both_families_whatever_the_system_prefers(self) -> None:
        peer = self.add_peer(["10.1.0.1/24", "fd00:1::1/64"], ["10.1.0.2/24", "fd00:1::2/64"])
        for only_six in "01":
            self.host.shell(f"echo {only_six} > /proc/sys/net/ipv6/bindv6only")
            self.assertEqual(self.connect(peer, "10.1.0.1"), "10.1.0.2")
            self.assertEqual(self.connect(peer, "fd00:1::1"), "fd00:1::2")

    def test_works_with_ipv6_switched_off(self) -> None:
        self.host.shell("echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6")
        peer = self.add_peer(["10.1.0.1/24"], ["10.1.0.2/24"])
        self.assertEqual(self.connect(peer), "10.1.0.2")

    def test_is_not_for_an_entry_that_names_a_place(self) -> None:
        peer = self.add_peer(["10.1.0.1/24", "10.2.0.1/24"], ["10.1.0.2/24", "10.2.0.2/24"])
        self.assertEqual(self.connect(peer, where="10.2.0.0/16"), "10.2.0.2")
        self.assertEqual(self.connect(peer, "10.1.0.1", where="10.2.0.0/16"), "refused")


class Field7(Case):
    def setUp(self) -> None:
        super().setUp()
        self.host.add("eth0", "10.1.0.1/24")
        self.host.add("ib0", "10.2.0.1/24", "fd00:2::1/64")
        self.host.ip("route add default via 10.1.0.9")

    def test_takes_a_subnet(self) -> None:
        self.expect("10.2.0.1", "10.2.0.0/16")
        self.expect("fd00:2::1", "fd00::/8 0")
        self.expect("10.1.0.1", "0.0.0.0/0")
        self.expect("127.0.0.1", "127.0.0.0/8")
        self.expect_absent("10.3.0.0/16", "10.1.0.1")

    def test_names_a_malformed_subnet(self) -> None:
        output, log = self.host.probe("address", where="10.1.0.0/33 ib0")
        self.assertEqual(output, "10.2.0.1")
        self.assertIn("10.1.0.0/33 is not a subnet", log)

    def test_takes_the_first_candidate_that_the_host_has(self) -> None:
        self.expect("10.2.0.1", "mlx4_0 1, ib1, 10.7.0.0/16, ib0 0, eth0")
        self.expect("10.1.0.1", "eth0 ib0")
        self.expect_absent("ib1 ib2", "10.1.0.1")

    def test_gives_way_to_the_environment(self) -> None:
        self.expect("10.2.0.1", "eth0 0", DAPPLE_INTERFACE="ib7,10.2.0.0/24")
        self.expect("10.1.0.1", "eth0 0", DAPPLE_INTERFACE="")

    def test_takes_an_unplugged_interface_last_and_says_so(self) -> None:
        self.host.add("ib1", "10.3.0.1/24", carrier=False)
        self.expect("10.2.0.1", "ib1 ib0")
        self.expect_one_warning("10.3.0.1", "ib1 ib2", "no carrier")

    def test_finds_a_link_local_address_only_by_its_number(self) -> None:
        self.host.add("ib1", "169.254.3.4/16", "fe80::7/64")
        self.expect_absent("ib1", "10.1.0.1")
        self.expect("169.254.3.4", "169.254.3.4")
        self.host.configure("ib1", "fd00:3::1/64")
        self.expect("fd00:3::1", "ib1")

    def test_publishes_the_address_that_the_kernel_sends_from(self) -> None:
        self.host.configure("ib0", "10.2.0.2/24")
        self.expect("10.2.0.1", "ib0")
        self.host.ip("route replace 10.2.0.0/24 dev ib0 src 10.2.0.2")
        self.expect("10.2.0.2", "ib0")
        self.host.configure("eth0", "10.5.0.1/24")
        self.host.ip("route replace default via 10.5.0.9")
        self.expect("10.5.0.1", "eth0")
        self.host.add("six", "fd00:6::1/64", "fd00:6::2/64 preferred_lft 0")
        self.expect("fd00:6::1", "six")

    def test_keeps_lo_to_this_host(self) -> None:
        self.host.configure("lo", "10.9.9.9/32")
        self.host.ip("route replace default via 10.1.0.9 src 10.9.9.9")
        self.expect("127.0.0.1", "lo 0")

    def test_does_not_publish_loopback_for_the_hosts_own_name(self) -> None:
        self.host.take_name("node1", "127.0.1.1 node1.example node1")
        for name in "node1", "node1.example":
            self.expect_one_warning("10.1.0.1", name, "127.0.1.1", "/etc/hosts")
        self.assertEqual(self.connect(self.host, "127.0.1.1", where="node1"), "127.0.0.1")
        self.expect("127.0.0.1", "localhost")
        self.expect("127.0.1.1", "127.0.1.1")

    def test_takes_a_host_name(self) -> None:
        self.host.take_name("node1", "10.2.0.1 node1-ib")
        self.expect("10.2.0.1", "node1-ib")


class Ports(Case):
    def test_are_all_used_and_then_the_setting_is_named(self) -> None:
        output, log = self.host.probe("ports", "6", where="ports=7000-7004")
        *ports, last = output.split()
        self.assertCountEqual(map(int, ports), range(7000, 7005))
        self.assertEqual(last, "DAT_CONN_QUAL_UNAVAILABLE")
        self.assertIn("ports=7000-7004", log)

    def test_are_shared_between_processes(self) -> None:
        server = self.host.start("serve", DAPPLE_PORTS="65533-65535")
        taken = int(server.stdout.readline().split()[1])
        output, _ = self.host.probe("ports", "2", DAPPLE_PORTS="65533-65535")
        self.assertCountEqual([taken, *map(int, output.split())], range(65533, 65536))


def missing_capability() -> str | None:
    trial = subprocess.run([*UNSHARE, "ip", "link", "add", "type", "veth"], **PIPES)
    if trial.returncode != 0:
        return f"this user cannot make hosts of namespaces and veth devices: {trial.stderr}"
    return None if Path("/proc/sys/net/ipv6").exists() else "the kernel has no IPv6"


if __name__ == "__main__":
    if missing := missing_capability():
        print(f"SKIP: {missing}")
        sys.exit(77)
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
