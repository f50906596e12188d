#!/usr/bin/env python3
"""The tool and the registry on hosts with several networks. It needs a network namespace."""

import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from tool_test import BIN, BUILD, DAPPLE, ROOT, Case, entry

VISITOR = BIN / "tools-visitor"
LIB = (BUILD / "lib").resolve()
OFA_REGISTRY = next(Path("/usr/lib").glob("*/libdat2.so.2"), None)
MANAGEMENT, FABRIC, SECOND = "10.1.0.1", "10.2.0.1", "10.3.0.1"


def foreign(name: str, device: str, settings: str = "") -> str:
    return entry(name, "libdaplofa.so.2", device, settings)


class Host(Case):
    """This namespace has eth0 with the default route, ib0 and eth3."""

    def setUp(self) -> None:
        super().setUp()
        for link, address in ("eth0", MANAGEMENT), ("ib0", FABRIC), ("eth3", SECOND):
            self.ip(f"link add {link} type veth peer name far-{link}",
                    f"address add {address}/24 dev {link}", f"link set {link} up",
                    f"link set far-{link} up")
            self.addCleanup(self.ip, f"link delete {link}")
        self.ip("route add default dev eth0")

    def ip(self, *commands: str, on: tuple[str, ...] = ()) -> None:
        subprocess.run([*on, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def visit(self, *names: str, options: tuple[str, ...] = (), warnings: int = 0) -> list[str]:
        """What a program gets under `dapple run`, as "name address compat crc"."""
        done = self.dapple("run", *options, "--", VISITOR, *names)
        self.said = done.err
        self.assertEqual(len(done.err.splitlines()), warnings, done.err)
        return done.out.splitlines()

    def places(self, *names: str, **options) -> list[str]:
        return [line.split()[1] for line in self.visit(*names, **options)]


class Site(Host):
    def test_each_name_is_served_where_its_entry_says(self):
        self.use_conf(foreign("ofa-v2-ib0", "ib0 0") + entry("ours", device="eth3 0")
                      + entry("vendor", "/opt/v/libv.so", SECOND) + foreign("ofa-v2-ib1", "eth0 0"))
        self.assertEqual(self.visit("ofa-v2-ib0", "ours", "vendor", "ofa-v2-ib1", "dapple"),
                         [f"ofa-v2-ib0 {FABRIC} ofa on", f"ours {SECOND} off on",
                          f"vendor {SECOND} ofa on", f"ofa-v2-ib1 {MANAGEMENT} ofa on",
                          f"dapple {MANAGEMENT} off on"])

    def test_a_1_2_entry_serves_both_versions(self):
        self.use_conf(entry("old", "libdaplcma.so.1", "ib0 0", api="u1.2"))
        self.assertEqual(self.places("old"), [FABRIC])
        self.assertEqual(self.dapple("run", BIN / "tools-opener-1.2", "old").out, "listed old\nold opens\n")

    def test_stock_names_need_no_entry(self):
        self.use_conf(foreign("other", "eth0 0"))
        self.assertEqual(self.places("ofa-v2-ib0", "OpenIB-cma", "ofa-v2-cma-roe-eth3"),
                         [FABRIC, FABRIC, SECOND])

    def test_a_file_of_one_dapple_entry_chooses_for_the_stock_names(self):
        self.use_conf(entry("mine", device="eth3 0 crc=off"))
        self.assertEqual(self.visit("ofa-v2-ib0"), [f"ofa-v2-ib0 {SECOND} ofa off"])

    def test_an_absent_place_leads_to_a_present_one_with_one_warning(self):
        self.use_conf(foreign("a", "mlx4_0 1 crc=off") + foreign("b", "ib1 0") + foreign("c", "ib0 0"))
        self.assertEqual(self.visit("a", "b", "a", warnings=1),
                         [f"a {FABRIC} ofa off", f"b {FABRIC} ofa on", f"a {FABRIC} ofa off"])
        self.assertRegex(self.said, f'"mlx4_0 1".*absent.*"ib0 0" at {FABRIC}')

    def test_with_nothing_present_the_default_serves(self):
        self.use_conf(foreign("a", "mlx4_0 1") + foreign("b", "ib1 0"))
        self.assertEqual(self.visit(), [f"dapple {MANAGEMENT} off on"])
        self.assertEqual(self.places("b", warnings=1), [MANAGEMENT])

    def test_fallback_off_forbids_another_place(self):
        self.use_conf(foreign("c", "ib0 0") + foreign("a", "ib1 0", "fallback=off"))
        self.assertEqual(self.visit("a", warnings=1), ["a fails"])
        self.assertIn("ib1", self.said)

    def test_each_present_network_is_listed_once(self):
        dead = "".join(foreign(f"dead{n}", f"mlx4_{n} 1") for n in range(9))
        self.use_conf(dead + foreign("a", "ib0 0") + foreign("b", f"{FABRIC} 0") + foreign("c", "eth3 0"))
        self.assertEqual(self.visit(), [f"a {FABRIC} ofa on", f"c {SECOND} ofa on"])

    def test_a_device_comes_before_software(self):
        verbs = shutil.copy(LIB / "libtools-pretender.so", self.folder / "libdapple-verbs.so.2")
        (self.folder / "libdapple-socket.so.2").symlink_to(LIB / "libdapple-socket.so.2")
        places = {"absent": "mlx4_0 1", "soft": "ib0 0", "one": "dev1 1", "again": "dev1 2", "two": "dev2 1"}
        self.use_conf("".join(entry(name, verbs, place) for name, place in places.items()))
        self.assertEqual(self.visit(), ["one 10.9.0.1 - -", "two 10.9.0.2 - -"])
        self.assertEqual(self.places("absent", warnings=1), ["10.9.0.1"])

    def test_of_two_entries_with_one_name_the_present_one_serves(self):
        self.use_conf(foreign("b", "ib0 0") + foreign("a", "ib1 0") + foreign("a", "eth3 0"))
        self.assertEqual(self.places("a"), [SECOND])

    def test_a_given_name_gets_the_sites_network(self):
        self.use_conf(foreign("a", "ib0 0"))
        self.assertEqual(self.visit("x y", options=("--ia", "x y")), [f"x y {FABRIC} ofa on"])

    def test_interface_outranks_every_entry(self):
        self.use_conf(foreign("a", "ib0 0") + foreign("b", "ib1 0"))
        for choice in "eth3", "10.3.0.0/16", "ib7,10.3.0.0/24,ib0":
            self.assertEqual(self.places("a", "b", "dapple", options=("--interface", choice)), [SECOND] * 3)
        self.assertEqual(self.places(options=("--interface=eth3",)), [SECOND])

    def test_an_explicit_compat_wins(self):
        self.use_conf(foreign("a", "ib0 0", "compat=off") + foreign("b", "ib0 0 compat=off")
                      + foreign("c", "ib0 0"))
        self.assertEqual([line.split()[2] for line in self.visit("a", "b", "c")], ["off", "off", "ofa"])
        self.environment["DAPPLE_COMPAT"] = "off"
        self.assertEqual(self.visit("c"), [f"c {FABRIC} off on"])

    def test_1_2_programs_get_compat_without_run(self):
        self.use_conf(entry("new") + entry("old", api="u1.2")
                      + entry("strict", settings="compat=off", api="u1.2"))
        self.assertEqual([adapter["settings"]["compat"] for adapter in self.report("info")["adapters"]],
                         ["off", "ofa", "off"])

    def test_a_bad_file_is_reported_once(self):
        for text, cause in ("", "no entries"), ("ofa-v2-ib0 u2.0\n", "line 1"), (None, "No such file"):
            path = self.use_conf(text or "")
            if text is None:
                path.unlink()
            self.assertEqual(self.places("ofa-v2-ib0", "dapple", warnings=1), [FABRIC, MANAGEMENT])
            self.assertIn(cause, self.said)
            self.assertIn(str(path), self.said)

    def test_info_shows_what_a_program_gets(self):
        self.use_conf(foreign("dead", "ib1 0") + foreign("a", "ib0 0"))
        for words, wanted in ((), ("a", FABRIC)), (("--ia=ofa-v2-cma-roe-eth3",), ("ofa-v2-cma-roe-eth3", SECOND)):
            [adapter] = self.report("run", DAPPLE, "info", *words)["adapters"]
            self.assertEqual((adapter["name"], adapter["address"]), wanted)
        self.assertIn("no adapter x", self.dapple("run", DAPPLE, "info", "--ia=x", status=1).err)

    def test_env_does_for_a_shell_what_run_does(self):
        name = "it's \"$(odd)\" !x"
        self.use_conf(foreign("a", "ib0 0"))
        for before in {}, {"LD_LIBRARY_PATH": "/some where"}:
            self.environment |= before
            text = self.dapple("env", "--ia", name).out
            done = self.call("sh", "-uc", 'eval "$0"; echo "$LD_LIBRARY_PATH"; exec "$@"', text, VISITOR, name)
            self.assertEqual(done.out.splitlines(), [":".join([f"{LIB}:{LIB}/dapple", *before.values()]),
                                                     f"{name} {FABRIC} ofa on"])
        module = self.dapple("env", "--shell=module", "--interface=[ib0]$").out
        self.assertTrue(module.startswith(f'#%Module1.0\nprepend-path LD_LIBRARY_PATH "{LIB}:'), module)
        self.assertIn('setenv DAPPLE_INTERFACE "\\[ib0\\]\\$"\n', module)
        self.assertIn("setenv DAPPLE_RUN '1';\n", self.dapple("env", "--shell=csh").out)

    def test_the_doctor_on_loopback(self):
        self.use_conf(entry("a"))
        found = self.findings()
        self.assertIn("no other host can reach", found["address", "note"])
        self.assertNotIn(("adapter", "ok"), found)

    def test_the_doctor_on_a_name_for_loopback(self):
        (self.folder / "hosts").write_text("127.0.1.1 node1\n")
        self.use_conf(entry("a", device="node1 0"))
        done = self.call("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"',
                         self.folder / "hosts", DAPPLE, "doctor")
        self.assertRegex(done.out, r"(?m)^warning .*127\.0\.1\.1")
        self.assertNotRegex(done.out, r"(?m)^ok .*opens at")

    def test_the_doctor_without_a_default_route(self):
        self.ip("route delete default")
        self.use_conf(entry("a", device=""))
        self.assertIn("opens at 10.", self.findings()["adapter", "ok"])


class Peer(Host):
    """A second host shares eth0 and ib0, but not eth3."""

    def setUp(self) -> None:
        super().setUp()
        self.use_conf(entry("a", device="ib0 0"))
        holder = self.start("unshare", "--net", "sh", "-c", "echo; exec cat", stdin=subprocess.PIPE)
        holder.stdout.readline()
        self.far = ("nsenter", "--net", f"--target={holder.pid}")
        for link, address in ("eth0", "10.1.0.2"), ("ib0", "10.2.0.2"):
            self.ip(f"link set far-{link} netns {holder.pid}")
            self.ip(f"link set far-{link} name {link}", f"address add {address}/24 dev {link}",
                    f"link set {link} up", "link set lo up", on=self.far)
            self.addCleanup(self.ip, f"link set {link} down",
                            f"link set {link} netns {os.getpid()} name far-{link}", on=self.far)

    def listen(self, *words: str) -> subprocess.Popen:
        listener = self.start(*self.far, DAPPLE, "doctor", "--listen", "--json", *words)
        self.assertIn("listening", listener.stderr.readline())
        return listener

    def meet(self, listener: subprocess.Popen, *words: str, status: int = 0) -> list[dict]:
        """The caller's findings, once it is known that the listener's agree."""
        found = self.report("doctor", "--peer=10.1.0.2", *words, status=status)
        there = json.loads(self.finish(listener, status).out)
        self.assertCountEqual(*([(f["check"], f["level"]) for f in side if f["level"] != "warning"]
                                for side in (found, there)))
        return found

    def test_both_ways_on_the_published_addresses(self):
        listener = self.listen()
        for rubbish in b"", b"GET /\r\n", b'{"dapple_doctor":1}\n', b"[" * 5000:
            with socket.create_connection(("10.1.0.2", 18601)) as stranger:
                stranger.sendall(rubbish)
        moved = "Send, Write and Read moved checked data over tcp"
        self.assertEqual([finding["message"] for finding in self.meet(listener)],
                         [f"this host publishes {FABRIC} (software)", "10.1.0.2 publishes 10.2.0.2 (software)",
                          f"from {FABRIC} to 10.2.0.2: {moved}", f"from 10.2.0.2 to {FABRIC}: {moved}"])

    def test_the_paths_that_were_tried(self):
        for way in self.meet(self.listen())[-2:]:
            self.assertEqual([note.partition(":")[0] for note in way["paths"]],
                             ["not verbs", "trying tcp", "not shm"])
            self.assertIn("no device", way["paths"][0])
            self.assertIn("another host", way["paths"][2])

    def test_a_peer_that_publishes_loopback(self):
        fault = self.meet(self.listen("--interface=lo"), status=1)[-1]
        self.assertIn("127.0.0.1", fault["message"])
        self.assertIn("--interface 10.1.0.2", fault["remedy"])
        self.meet(self.listen("--interface=10.1.0.2"))

    def test_a_network_that_the_peer_is_not_on(self):
        fault = self.meet(self.listen(), "--interface=eth3", status=1)[-1]
        self.assertIn(f"from 10.2.0.2 to {SECOND}", fault["message"])
        self.assertIn("--interface SUBNET", fault["remedy"])

    def test_a_firewall_is_named_and_its_remedy_works(self):
        rule = "ipproto tcp dport 20000-20009 prohibit"
        self.ip(f"rule add {rule}")
        self.addCleanup(self.ip, f"rule delete {rule}")
        self.environment["DAPPLE_PORTS"] = "20000-20009"
        *_, there, back = self.meet(self.listen("--interface=eth0"), "--interface=eth0", status=1)
        self.assertRegex(there["remedy"], r"so admit TCP to 10.1.0.2 .*DAPPLE_PORTS.*port 2000\d")
        self.assertEqual(back["level"], "ok")
        self.environment["DAPPLE_PORTS"] = "20010-20019"
        self.meet(self.listen())

    def test_a_peer_with_no_adapter(self):
        self.assertIn("10.1.0.2 has no adapter", self.meet(self.listen("--ia=x"), status=1)[-1]["message"])

    def test_nobody_listens(self):
        [fault] = self.report("doctor", "--peer=10.1.0.2", status=1)
        self.assertIn("--listen", fault["remedy"])


class Silence(Case):
    def said(self, *names: str) -> str:
        self.environment["registry"] = str(LIB / "libdat2.so.2")
        return self.call(VISITOR, *names).err

    def test_a_program_with_no_adapter_is_told_once(self):
        self.use_conf(entry("lib", "libabsent.so.2") + entry("place", device="absent0 0") + entry("live"))
        for names, cause in {("lib",): "libabsent.so.2: cannot open", ("lib",) * 3: "libabsent.so.2",
                             ("place",): "absent0", ("lib", "place"): "libabsent.so.2",
                             ("typo", "typo"): '--ia "typo"'}.items():
            [line] = self.said(*names).splitlines()
            self.assertIn(cause, line)

    def test_probing_is_quiet_unless_logging_is_on(self):
        self.use_conf(entry("lib", "libabsent.so.2") + entry("place", device="absent0 0") + entry("live")
                      + entry("after", "libabsent.so.2"))
        self.assertEqual(self.said() + self.said("lib", "place", "live"), "")
        for variable in "DAT_DBG_TYPE", "DAPL_DBG_TYPE":
            self.environment[variable] = "0xffff"
            self.assertIn("libabsent.so.2", self.said())
            del self.environment[variable]

    def test_the_doctor_gives_no_false_remedy_for_a_library(self):
        self.use_conf(entry("a", "libdaplcma.so.1", api="u1.2") + entry("b", "libc.so.6"))
        remedies = [f["remedy"] for f in self.report("doctor", status=1) if f["check"] == "library"]
        self.assertEqual(len(remedies), 2)
        for remedy in remedies:
            self.assertNotIn("Install", remedy)
            self.assertIn("dapple run", remedy)
        self.assertEqual(self.dapple("run", BIN / "tools-opener-1.2", "a", "b").out.count("opens"), 2)


class WithoutRdmaCore(Case):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "libibverbs.so.1").touch()
        self.environment["LD_LIBRARY_PATH"] = str(self.folder)
        self.environment["registry"] = str(LIB / "libdat2.so.2")
        del self.environment["DAT_OVERRIDE"]

    def test_the_default_entry_falls_back_and_says_so_once(self):
        for run in (), (DAPPLE, "run"):
            done = self.call(*run, VISITOR, "dapple", "dapple")
            self.assertEqual(done.out, "dapple 127.0.0.1 off on\n" * 2)
            [line] = done.err.splitlines()
            self.assertRegex(line, "rdma-core.*libibverbs.so.1")
        self.assertIn("rdma-core", self.findings()["device", "note"])

    def test_fallback_off_forbids_it(self):
        self.environment["DAPPLE_FALLBACK"] = "off"
        done = self.call(VISITOR, "dapple")
        self.assertEqual(done.out, "dapple fails\n")
        self.assertIn("libibverbs.so.1", done.err)


class OtherRegistry(Host):
    def setUp(self) -> None:
        super().setUp()
        self.ofa = OFA_REGISTRY
        self.use_conf(foreign("dead", "ib1 0") + foreign("a", "ib0 0"))

    def test_a_variable_that_names_it_is_redirected(self):
        self.environment["I_MPI_DAT_LIBRARY"] = str(self.ofa)
        self.assertEqual(self.visit(), [f"a {FABRIC} ofa on"])

    def test_by_a_path_of_the_programs_own_it_gets_dapples_provider(self):
        self.environment["registry"] = str(self.ofa)
        self.assertEqual(self.visit("a", "a"), [f"a {FABRIC} ofa on"] * 2)

    def test_an_argument_that_names_it_is_remarked_on(self):
        self.assertIn(f"{LIB}/libdat2.so.2 instead", self.dapple("run", "true", f"--dat={self.ofa}").err)

    def test_it_loads_dapples_provider_from_local_scope(self):
        self.use_conf(entry("a", LIB / "libdapple-socket.so.2", "ib0 0"))
        self.environment["registry"] = str(self.ofa)
        self.assertEqual(self.call(VISITOR, "a").out, f"a {FABRIC} off on\n")

    def test_beside_dapples_registry_it_is_refused_with_the_reason(self):
        self.environment |= {"registry": str(self.ofa), "LD_PRELOAD": str(LIB / "libdat2.so.2")}
        self.assertEqual(self.visit("a", warnings=1), ["a fails"])
        self.assertIn("second DAT registry", self.said)

    def test_an_rpath_to_it_is_outranked_from_a_read_only_folder_with_blanks(self):
        prefix = self.folder / "shared tools"
        shutil.copytree(LIB, prefix / "lib", symlinks=True, ignore=shutil.ignore_patterns("*.a"))
        shutil.copytree(BUILD / "etc", prefix / "etc")
        program = self.folder / "program"
        self.call(os.environ["CC"], ROOT / "test/tools/opener.c", f"-I{ROOT}/dat/include", self.ofa,
                  f"-Wl,--disable-new-dtags,-rpath,{self.ofa.parent}", "-o", program)
        # The tool of a build tree has a fixed RPATH, which only the loader's own option overrides.
        loader = next(Path("/usr/lib").glob("*/ld-linux*.so.?"))
        done = self.call("unshare", "--mount", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', prefix,
                         loader, "--inhibit-rpath", "", "--library-path", prefix / "lib", DAPPLE, "run",
                         "sh", "-c", 'echo "$LD_LIBRARY_PATH"')
        self.assertTrue(done.out.startswith(str(prefix)), done.out)
        done = self.call(*done.args[:-3], program, "a")
        self.assertEqual((done.out, done.err), ("listed a\na ib\n", ""))


class Limits(Case):
    def test_the_doctor_names_a_limit_and_does_not_blame_the_device(self):
        self.use_conf(entry("a"))
        blamed = []
        for most in range(8, 12):
            done = subprocess.run(
                [DAPPLE, "doctor", "--json"], env=self.environment, capture_output=True, check=False,
                preexec_fn=lambda most=most: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most)))
            found = json.loads(done.stdout)
            self.assertNotIn("ibv_devices", str(found))
            blamed += [f for f in found if f"(ulimit -n) {most}," in (f["remedy"] or "")]
        self.assertTrue(blamed)


if __name__ == "__main__":
    if "OtherRegistry" in sys.argv and not OFA_REGISTRY:
        print("SKIP: OFA's registry (libdat2) is not installed")
        sys.exit(77)
    unittest.main()
