#!/usr/bin/env python3
"""Runs the dapple tool and the examples as a user would. It needs a network namespace."""

import csv
import itertools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD_TREE"])
BIN = BUILD / "bin"
DAPPLE = BIN / "dapple"
SOCKET_EXAMPLE = BIN / "dapple-example-socket"


def entry(name, library="libdapple-socket.so.2", device="lo 0", settings="", api="u2.0"):
    return f'{name} {api} nonthreadsafe default {library} dapple.2.0 "{device}" "{settings}"\n'


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = dict(os.environ)

    def use_conf(self, text):
        path = self.folder / "dat.conf"
        path.write_text(text, errors="surrogateescape")
        self.environment["DAT_OVERRIDE"] = str(path)
        return path

    def start(self, *command, **options):
        process = self.enterContext(subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, errors="replace",
            env=self.environment, **options))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        process.out, process.err = process.communicate(timeout=200)
        self.assertEqual(process.returncode, status, f"{process.args}\n{process.out}{process.err}")
        return process

    def call(self, *command, status=0, **options):
        return self.finish(self.start(*command, **options), status)

    def dapple(self, *words, **options):
        return self.call(DAPPLE, *words, **options)

    def report(self, *words, **options):
        return json.loads(self.dapple(*words, "--json", **options).out)

    def findings(self, *words, **options):
        found = self.report("doctor", *words, **options)
        for finding in found:
            self.assertEqual(finding["remedy"] is None, finding["level"] == "ok", finding)
        return {(finding["check"], finding["level"]): finding["message"] for finding in found}


class CommandLine(Case):
    def test_version(self):
        self.assertRegex(self.dapple("--version").out, r"^dapple \d+\.\d+\.\d+\n$")

    def test_every_option_is_in_the_manual_page(self):
        manual = (ROOT / "docs/man/dapple.1").read_text().replace("\\-", "-")
        for command in ("run", "env", "info", "doctor", "keygen", "stat", "perf"):
            self.assertIn(command, self.dapple("--help").out)
            text = self.dapple(command, "--help").out
            self.assertIn(f"Usage: dapple {command}", text)
            for option in re.findall(r"--[a-z-]+", text):
                self.assertIn(option, manual)

    def test_mistakes_are_named_with_status_2(self):
        for line, named in {
            "": "Usage", "frob": "frob", "info --frob": "--frob", "info extra": "extra",
            "doctor a b": "'b'", "run": "no program", "run --": "no program", "run --ia": "--ia",
            "run --interface": "--interface", "run --interface crc=off true": "--interface",
            "env --shell fish": "sh, csh, module", "doctor --peer a --listen": "exclude",
            "stat 0": "'0'", "stat 1x": "1x", "stat 99999999999": "999", "stat --watch --prometheus": "exclude",
            "perf --op post": "send, write, read", "perf --size 0": "--size", "perf --size 1G": "1G",
            "perf --size 8:4": "8:4", "perf --size 8,": "--size", "perf --count=-1": "--count",
            "perf --count 99999999999": "--count", "perf --port 65536": "--port",
            "perf --time nan": "--time", "perf --csv --json": "exclude",
            "perf --server --client 127.0.0.1": "exclude", "perf --time 1 --count 1": "exclude",
        }.items():
            with self.subTest(line):
                done = self.dapple(*line.split(), status=2)
                self.assertIn(named, done.err)
                self.assertEqual(done.out, "")

    def test_lost_output_is_a_failure(self):
        self.call("sh", "-c", '"$0" --version >/dev/full', DAPPLE, status=1)


class Examples(Case):
    def test_hello(self):
        for adapter in ("tcp", "shm"):
            self.assertEqual(self.call(BIN / "dapple-example-hello", adapter).out, "received: hello\n")

    def test_socket_pair(self):
        for path in ("tcp", "shm"):
            text = self.call(SOCKET_EXAMPLE, "pair", path).out
            self.assertEqual(text.count(f"path: {path}\n"), 2)
            self.assertEqual(text.count("data verified\n"), 2)
            self.assertRegex(text, r"(?s)RDMA Write: \d+ MiB/s.*RDMA Read: \d+ MiB/s")

    def test_socket_server_and_client_on_ipv6(self):
        server = self.start(SOCKET_EXAMPLE, "server", "tcp6", "::1", "7001")
        self.assertIn("listening", server.stdout.readline())
        self.assertIn("client: data verified", self.call(SOCKET_EXAMPLE, "client", "tcp6", "::1", "7001").out)
        self.assertIn("server: data verified", self.finish(server).out)

    def test_socket_failures(self):
        self.assertIn("PROVIDER_NOT_FOUND", self.call(SOCKET_EXAMPLE, "pair", "absent", status=1).err)
        self.assertIn("usage", self.call(SOCKET_EXAMPLE, "server", status=2).err)


class Perf(Case):
    QUICK = ("--test=latency", "--op=send", "--wait=block", "--count=10")

    def await_connection(self, client):
        while client.poll() is None and not self.call("ss", "-Ht", "state", "established").out:
            time.sleep(0.02)
        time.sleep(0.1)

    def test_every_kind_of_row(self):
        # Odd sizes end in a byte that is stored alone, which lets ThreadSanitizer follow a watcher.
        kinds = list(itertools.product(("latency", "stream"), ("send", "write", "read"),
                                       ("poll", "block", "memory"), (1, 70001)))
        for path, check in (("tcp", ["--check"]), ("shm", ["--check"]), ("tcp", [])):
            rows = self.report("perf", f"--ia={path}", f"--expect-path={path}", "--size=1,70001",
                               "--wait=poll,block,memory", "--count=7", "--window=4", *check)
            self.assertEqual([(r["test"], r["op"], r["wait"], r["bytes"]) for r in rows], kinds)
            for row in rows:
                self.assertEqual((row["path"], row["count"]), (path, 7))
                self.assertGreater(row["mib_per_s"], 0)
                if row["test"] == "latency":
                    self.assertTrue(0 < row["median_us"] <= row["p99_us"], row)

    def test_datagrams(self):
        rows = self.report("perf", "--ia=tcp", "--op=datagram", "--expect-path=udp", "--check",
                           "--size=1,4096,4097", "--wait=poll,block", "--count=50", "--window=4")
        self.assertEqual([(r["test"], r["wait"], r["bytes"]) for r in rows], list(
            itertools.product(("latency", "stream"), ("poll", "block"), (1, 4096))))

    def test_streams_longer_than_their_queues(self):
        for window in (1, 3, 1024):
            rows = self.report("perf", "--ia=tcp", "--test=stream", "--wait=block", "--size=8",
                               "--count=1300", f"--window={window}")
            self.assertEqual([row["count"] for row in rows], [1300] * 3)

    def test_time_decides_the_count(self):
        [row] = self.report("perf", "--ia=tcp", *self.QUICK[:-1], "--size=8", "--time=0.02")
        self.assertGreaterEqual(row["count"] * row["mean_us"] * 2, 0.01e6)

    def test_table_and_csv(self):
        words = ("perf", *self.QUICK, "--size=8:32,1K")
        rows = list(csv.DictReader(self.dapple(*words, "--csv").out.splitlines()))
        self.assertEqual([row["bytes"] for row in rows], ["8", "16", "32", "1024"])
        table = [line.split() for line in self.dapple(*words).out.splitlines()]
        self.assertEqual(table[0], list(rows[0]))
        self.assertEqual([len(line) for line in table], [len(rows[0])] * 5)

    def test_the_default_adapter_is_the_first_that_opens(self):
        self.use_conf(entry("dead", "libabsent.so") + entry("live", settings="shm=off"))
        self.assertEqual(self.report("perf", *self.QUICK, "--size=8")[0]["path"], "tcp")

    def test_server_and_client(self):
        server = self.start(DAPPLE, "perf", "--server", "--ia=tcp6", "--port=7002")
        self.assertEqual(server.stdout.readline(), "listening on ::1 port 7002\n")
        rows = self.report("perf", "--client=::1", "--ia=tcp6", "--port=7002", "--check", *self.QUICK)
        self.assertEqual(len(rows), 5)
        self.finish(server)

    def test_a_server_outlives_a_client_that_dies(self):
        server = self.start(DAPPLE, "perf", "--server", "--ia=tcp")
        server.stdout.readline()
        words = ("perf", "--client=127.0.0.1", "--ia=tcp", *self.QUICK[:-1])
        client = self.start(DAPPLE, *words, "--size=8", "--count=1M")
        self.await_connection(client)
        client.kill()
        self.dapple(*words, "--count=1")
        self.finish(server)

    def test_a_client_notices_that_its_server_is_gone(self):
        for wait in ("poll", "block", "memory"):
            server = self.start(DAPPLE, "perf", "--server", "--ia=tcp")
            server.stdout.readline()
            client = self.start(DAPPLE, "perf", "--client=127.0.0.1", "--ia=tcp", "--test=latency",
                                "--op=write", f"--wait={wait}", "--count=1M")
            self.await_connection(client)
            server.kill()
            self.assertIn("dapple: ", self.finish(client, 1).err)

    def test_failures(self):
        for words, named in ((["--ia=absent"], "PROVIDER_NOT_FOUND"),
                             (["--ia=tcp", "--expect-path=shm"], "'tcp', not 'shm'"),
                             (["--ia=tcp", "--client=127.0.0.1", "--port=9"], "nobody listens")):
            self.assertIn(named, self.dapple("perf", *self.QUICK, *words, status=1).err)


class Info(Case):
    def test_an_adapter_that_opens(self):
        path = self.use_conf("# a comment\n" + entry("one", settings="crc=off extension=ib"))
        report = self.report("info")
        self.assertEqual((report["file"], report["problems"]), (str(path), []))
        [adapter] = report["adapters"]
        for key, value in {"name": "one", "line": 2, "opens": True, "transport": "software",
                           "address": "127.0.0.1", "extension": "ib", "fallback": None}.items():
            self.assertEqual(adapter[key], value)
        self.assertEqual(adapter["settings"]["crc"], "off")
        self.assertIn("DAT_IW_ATTR_SSP", adapter["capabilities"])
        self.assertGreaterEqual(adapter["limits"]["max_private_data_size"], 64)
        text = self.dapple("info").out
        for part in (str(path), "one (line 2, DAT 2.0): opens", "127.0.0.1", "crc=off", "max_eps="):
            self.assertIn(part, text)

    def test_dead_entries_and_bad_lines_hide_nothing(self):
        self.use_conf("nonsense\n" + entry("a", "libabsent.so") + entry("b", device="absent0 0")
                      + entry("c", api="u1.2"))
        report = self.report("info")
        self.assertEqual([problem["line"] for problem in report["problems"]], [1])
        self.assertEqual([adapter["opens"] for adapter in report["adapters"]], [False, False, True])
        self.assertIn("libabsent.so", report["adapters"][0]["error"])
        [reason] = report["adapters"][1]["messages"]
        self.assertIn("absent0", reason)
        self.assertIn("does not open", self.dapple("info", "--ia=b", status=1).out)
        self.assertIn("no adapter d", self.dapple("info", "--ia=d", status=1).err)

    def test_odd_names_stay_text(self):
        path = self.use_conf(entry('"caf\udce9 \\"{}"'))
        self.environment["DAT_OVERRIDE"] = str(path.rename(path.with_name("\x1b[2J")))
        self.assertEqual(self.report("info")["adapters"][0]["name"], 'caf\ufffd "{}')
        self.assertNotIn("\x1b", self.dapple("info").out)

    def test_a_missing_file(self):
        self.environment["DAT_OVERRIDE"] = str(self.folder / "absent")
        self.assertIn("No such file", self.dapple("info", status=1).out)


class Doctor(Case):
    def setUp(self):
        super().setUp()
        self.use_conf(entry("good"))

    def test_names_the_variables_of_ofa_that_have_no_effect(self):
        self.use_conf(entry("mine"))
        out = self.call("env", "DAPL_UCM_RETRY=7", "DAPL_IB_SL=1", "DAPL_DBG_TYPE=1",
                        BUILD / "bin/dapple", "doctor").out
        self.assertIn("DAPL_UCM_RETRY is set, and has no effect", out)
        self.assertIn("DAPL_IB_SL is set, and has no effect", out)  # in software
        self.assertNotIn("DAPL_DBG_TYPE", out)

    def test_a_sound_set_up(self):
        found = self.findings(BIN / "tools-opener")
        self.assertIn("over shm", found["transfer", "ok"])
        self.assertIn(str((BUILD / "lib").resolve()), found["program", "ok"])
        self.assertLessEqual({level for _, level in found}, {"ok", "note"})

    def test_each_mistake_in_the_file(self):
        path = self.use_conf(entry("good") + "nonsense\n" + entry("a", "libabsent.so")
                             + entry("b", device="absent0 0"))
        found = self.findings(status=1)
        self.assertIn(f"{path}:2:", found["line", "error"])
        self.assertIn("libabsent.so", found["library", "error"])
        self.assertIn("b (line 4)", found["adapter", "warning"])
        self.assertIn(("transfer", "ok"), found)
        self.assertIn("-> Install libabsent.so", self.dapple("doctor", status=1).out)

    def test_many_bad_lines_are_not_blamed_on_an_adapter(self):
        self.use_conf(entry("good") + "nonsense\n" * 9)
        self.assertNotIn(("adapter", "warning"), self.findings(status=1))

    def test_a_misspelt_setting(self):
        self.use_conf(entry("good") + entry("typo", settings="crc=maybe"))
        self.assertIn("crc", self.findings()["adapter", "warning"])

    def test_a_missing_file(self):
        self.environment["DAT_OVERRIDE"] = str(self.folder / "absent")
        self.assertLessEqual({("file", "error"), ("adapter", "error")}, set(self.findings(status=1)))

    def test_low_limits(self):
        def lower():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
            resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

        found = self.findings(preexec_fn=lower)
        self.assertIn("64 KiB", found["memlock", "note"])
        self.assertIn("100", found["descriptors", "warning"])

    def test_a_transfer_that_fails(self):
        self.call("ip", "link", "set", "lo", "down")
        self.addCleanup(self.call, "ip", "link", "set", "lo", "up")
        self.use_conf(entry("good", device="127.0.0.1"))
        self.assertNotIn(("transfer", "ok"), self.findings(status=1))

    def test_programs_without_dat(self):
        self.assertIn("no DAT library", self.findings("sh")["program", "note"])
        self.assertIn("absent", self.findings("./absent", status=1)["program", "error"])


class Fallback(Case):
    def test_the_reason_for_a_fallback(self):
        [adapter] = self.report("info", "--ia=fallback")["adapters"]
        self.assertEqual(adapter["transport"], "software")
        self.assertIn(adapter["fallback"].split()[0], self.dapple("info", "--ia=fallback").out)

    def test_an_absent_device(self):
        self.use_conf(entry("ib", "libdapple-verbs.so.2", "absent_0 1"))
        self.assertIn("software transport", self.findings()["device", "warning"])


class Run(Case):
    def setUp(self):
        super().setUp()
        self.use_conf(entry("absent", "libdaplofa.so.2", "absent0 0"))

    def opener(self, *names, options=(), program="tools-opener"):
        return self.dapple("run", *options, "--", BIN / program, *names).out.splitlines()

    def test_stock_names_open_and_others_fail(self):
        results = {"ofa-v2-mlx4_0-1u": "ib", "ofa-v2-iwarp": "iw", "OpenIB-cma": "ib",
                   "OpenIB-iwarp": "iw", "dapple": "iw", "other": "fails"}
        self.assertEqual(self.opener(*results), ["listed dapple", *map(" ".join, results.items())])

    def test_dat_1_2(self):
        self.assertEqual(self.opener("OpenIB-cma-name", "other", program="tools-opener-1.2"),
                         ["listed dapple", "OpenIB-cma-name opens", "other fails"])

    def test_given_names_are_not_patterns(self):
        self.assertEqual(self.opener("a*", "b; \\c", "ab", options=("--ia", "a*", "--ia=b; \\c"))[1:],
                         ["a* iw", "b; \\c iw", "ab fails"])

    def test_a_file_with_one_dapple_entry_is_used(self):
        self.use_conf(entry("mine"))
        self.assertEqual(self.opener("ofa-v2-ib0"), ["listed mine", "ofa-v2-ib0 ib"])

    def test_without_dat_override_the_systems_file_is_the_sites(self):
        del self.environment["DAT_OVERRIDE"]
        files = [Path("/etc/dat.conf"), Path("/etc/rdma/dat.conf"), (BUILD / "etc/dat.conf").resolve()]
        self.assertEqual(self.report("run", DAPPLE, "info")["file"], str(next(filter(Path.exists, files))))

    def test_locked_memory_is_raised_and_the_limit_that_select_relies_on_is_not(self):
        script = 'ulimit -Sl 4 && ulimit -Sn 1024 && exec "$0" run sh -c "ulimit -Sl; ulimit -Hl; ulimit -Sn"'
        soft, hard, descriptors = self.call("sh", "-c", script, DAPPLE).out.split()
        self.assertEqual((soft, descriptors), (hard, "1024"))

    def test_trace(self):
        self.assertIn("dat_ia_open", self.dapple("run", "--trace", BIN / "tools-opener", "dapple").err)

    def test_arguments_and_input_pass_through(self):
        words = ["--help", "", "a b", "--", "$HOME", "--ia"]
        for separator in (["--"], []):
            self.assertEqual(self.dapple("run", *separator, "printf", "%s\\n", *words).out.splitlines(), words)
        self.assertEqual(self.call("sh", "-c", 'echo hi | "$0" run cat', DAPPLE).out, "hi\n")

    def test_exit_status_and_signals_pass_through(self):
        self.dapple("run", "--", "sh", "-c", "exit 42", status=42)
        process = self.start(DAPPLE, "run", "--", "sh", "-c", "echo ready; exec sleep 100")
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        self.finish(process, -signal.SIGUSR1)

    def test_programs_that_cannot_start(self):
        self.assertIn("./absent", self.dapple("run", "--", "./absent", status=127).err)
        self.dapple("run", "--", self.folder, status=126)


class ForeignPrograms(Case):
    def test_check_catches_wrong_data(self):
        self.environment["LD_PRELOAD"] = str(BUILD / "lib/libtools-corrupter.so")
        for test, operation in itertools.product(("latency", "stream"), ("send", "write", "read")):
            done = self.dapple("perf", "--ia=tcp", "--check", f"--test={test}", f"--op={operation}",
                               "--wait=block", "--size=100", "--count=5", status=1)
            self.assertRegex(done.err, r"byte \d+ of message 0 is wrong")

    def test_run_overrides_an_rpath_and_doctor_reports_it(self):
        self.use_conf(entry("mine"))
        program = self.folder / "program"
        other = self.folder / "libdat2.so.2"
        shutil.copy(BUILD / "lib/libdat2.so.2", other)
        self.call(os.environ["CC"], ROOT / "test/tools/opener.c", f"-I{ROOT}/dat/include", other,
                  f"-Wl,--disable-new-dtags,-rpath,{self.folder}", "-o", program)
        self.assertIn(f"loads {other}, which is not", self.dapple("doctor", program).out)
        # The copy has no provider beside it, so the adapter opens only through the original.
        self.assertIn("mine fails", self.call(program, "mine").out)
        self.assertIn("mine iw", self.dapple("run", program, "mine").out)

    def test_doctor_reports_a_library_that_is_missing(self):
        program = self.folder / "program"
        self.call(os.environ["CC"], ROOT / "test/tools/opener.c", "-DUSE_DAT_1_2", f"-I{ROOT}/dat/include",
                  f"-L{BUILD}/lib", "-ldat", f"-Wl,-rpath-link,{BUILD}/lib", "-o", program)
        self.use_conf(entry("mine"))
        self.assertIn("needs libdat.so.1", self.dapple("doctor", program, status=1).out)
        self.assertIn("OpenIB-cma opens", self.dapple("run", program, "OpenIB-cma").out)


if __name__ == "__main__":
    unittest.main()
