#!/usr/bin/env python3
"""Looks into running programs as a user would. It needs a network namespace."""

import collections
import datetime
import fcntl
import json
import os
import pty
import re
import resource
import signal
import socket
import struct
import subprocess
import termios
import time
import unittest
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tool_test import BIN, DAPPLE, Case, entry

PUPPET = BIN / "tools-puppet"
ORIGIN = r"(\d{4}-\d\d-\d\dT[\d:]{8}\.\d{6})Z (\S+) (\d+)/(\d+)"
Json = dict[str, Any]


def stat_sockets() -> list[str]:
    return re.findall(r"(?m) 00010000 .* @(dapple\.stat\.\S+)$", Path("/proc/net/unix").read_text())


def kinds(adapter: Json) -> list[str]:
    return sorted(hang["kind"] for hang in adapter["hangs"])


def only(items: Iterable[Json], **fields: Any) -> Json:
    [item] = [each for each in items if fields.items() <= each.items()]
    return item


class Puppets(Case):
    def puppet(self, adapter: str, *commands: str, under: tuple[Any, ...] = ()) -> subprocess.Popen:
        process = self.start(*under, PUPPET, adapter, stdin=subprocess.PIPE)
        self.assertTrue(process.stdout.readline())
        self.order(process, *commands)
        return process

    def order(self, process: subprocess.Popen, *commands: str) -> int:
        """Returns the number of the process that carried out the last."""
        answer = "0"
        for command in commands:
            print(command, file=process.stdin, flush=True)
            answer = process.stdout.readline() or self.fail(process.stderr.read())
        return int(answer)

    def look(self, process: subprocess.Popen, until: Callable[[Json], Any] = bool) -> Json:
        """`until` says whether what was posted has got as far as it will."""
        for _ in range(20):
            [adapter] = self.report("stat", str(process.pid))
            if until(adapter):
                break
        return adapter


class Stat(Puppets):
    def test_every_program_is_shown_with_its_traffic_and_its_hangs(self) -> None:
        traffic = ("connect 1", "receive 0 50", "send 0 40", "write 0 300", "read 0 2000", "add 0 8",
                   "take 5", "receive 0 9")
        held_up = ("connect 1", "send 0 8", "take 1", "read 0 8")
        began = time.monotonic()
        programs = {
            "tcp": self.puppet("tcp", *traffic), "shm": self.puppet("shm", *traffic),
            "held tcp": self.puppet("tcp", *held_up), "held shm": self.puppet("shm", *held_up),
            "srq": self.puppet("shm", "share", *held_up),
            "window": self.puppet("tcp", "connect 1", "send 0 60000000"),
            "unread": self.puppet("shm", "connect 1", "quiet 0 8", "read 0 8", "read 0 8"),
            "unanswered": self.puppet("tcp", "call"),
        }
        time.sleep(1)
        report = self.report("stat")
        seen = {name: only(report, pid=process.pid) for name, process in programs.items()}

        for path in ("tcp", "shm"):
            adapter = seen[path]
            self.assertEqual(kinds(adapter), [])
            only([adapter], command="tools-puppet", adapter=path, regions=1, registered_bytes=1 << 26)
            near = only(adapter["connections"], path=path, state="connected", encrypted=False,
                        sends=1, send_bytes=40, writes=1, write_bytes=300, reads=1, read_bytes=2000,
                        atomics=1, queued_requests=0, operations_per_s=0)
            only(adapter["connections"], local=near["peer"], receives=1, receive_bytes=40,
                 peer_writes=1, queued_receives=1)
            self.assertEqual(near.get("round_trip_us", 0) > 0, path == "tcp")
            self.assertEqual("retransmissions" in near, path == "tcp")

        for name in ("held tcp", "held shm", "srq"):
            self.assertEqual(kinds(seen[name]), ["request_unfinished", "send_without_receive"])
            reader = only(seen[name]["connections"], oldest_request="Read", queued_requests=1)
            # The program knows these ages: they go back to before anyone looked.
            for age in (reader["oldest_request_ms"], *(hang["age_ms"] for hang in seen[name]["hangs"])):
                self.assertTrue(1000 < age < 1000 * (time.monotonic() - began), age)
        self.assertIn("SRQ", only(seen["srq"]["hangs"], kind="send_without_receive")["message"])
        self.assertEqual(kinds(seen["unread"]), ["evd_unread"])
        only(seen["unread"]["evds"], events=2, length=1024, evd=seen["unread"]["hangs"][0]["handle"])
        self.assertEqual(kinds(seen["unanswered"]), ["connect_pending", "connection_request_unanswered"])
        window = self.look(programs["window"], lambda adapter: "window_full" in kinds(adapter))
        self.assertEqual(kinds(window), ["send_without_receive", "window_full"])

        text, metrics = self.start(DAPPLE, "stat"), self.start(DAPPLE, "stat", "--prometheus")
        self.finish(text)
        for words in (r"A Send from 127\.0\.0\.1:\d+ has been waiting for a Receive for \d+\.\d s",
                      "The window to .* has been full", "Nobody has read EVD 0x.* It holds 2 events",
                      "Nobody has accepted the connection request from",
                      r"127\.0\.0\.1:\d+ +tcp +connected +no +0/\d+ +0/\d+ +- +4 +340 +2000 +0 +0 +\d+us"):
            self.assertRegex(text.out, words)
        samples = self.samples(self.finish(metrics).out)
        self.assertEqual(sum(samples["dapple_up"].values()), len(programs))
        self.assertEqual(sum(samples["dapple_connection_write_bytes_total"].values()), 608)
        self.assertEqual(sum(count for labels, count in samples["dapple_hangs"].items()
                             if 'kind="send_without_receive"' in labels), 4)

        self.order(programs["held tcp"], "receive 0 8", "take 2")
        self.assertEqual(kinds(self.look(programs["held tcp"])), [])

    def samples(self, text: str) -> dict[str, dict[str, float]]:
        """Checks Prometheus's syntax, and that each sample is unique and follows its heading."""
        samples = collections.defaultdict(dict)
        label = r'[a-z]+="(?:[^"\\]|\\["\\])*"'
        for line in text.splitlines():
            if heading := re.fullmatch(r"# (?:HELP (\w+) .+|TYPE (\w+) (?:gauge|counter))", line):
                current = heading[1] or heading[2]
                continue
            name, labels, value = re.fullmatch(rf"(\w+)\{{({label}(?:,{label})*)\}} (\S+)", line).groups()
            self.assertEqual(name, current)
            self.assertNotIn(labels, samples[name])
            samples[name][labels] = float(value)
        return samples

    def test_watch_puts_the_busiest_first_and_ends_with_the_program(self) -> None:
        process = self.puppet("tcp", "connect 3", "stream 1")
        watch = self.start(DAPPLE, "stat", "--watch", "--json", str(process.pid))
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 5, 200, 0, 0))
        shown = self.enterContext(subprocess.Popen([DAPPLE, "stat", "--watch"], stdout=terminal))
        self.addCleanup(shown.kill)
        os.close(terminal)

        [adapter] = json.loads(watch.stdout.readline())
        busiest = adapter["connections"][0]
        self.assertGreater(busiest["writes"], 0)
        self.assertAlmostEqual(busiest["bytes_per_s"] / 1000, busiest["operations_per_s"], delta=1)
        self.assertEqual([each["operations_per_s"] > 0 for each in adapter["connections"]],
                         [True] * 2 + [False] * 4)
        frames = b""
        while frames.count(b"\033[H") < 2:
            frames += os.read(screen, 4096)
        self.assertEqual(frames.split(b"\033[H")[1].count(b"\n"), 4)
        process.kill()
        self.finish(watch)

    def test_a_stopped_process_is_named_and_a_killed_one_leaves_nothing(self) -> None:
        process = self.puppet("shm", "connect 1")
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        self.assertIn("is stopped", self.dapple("stat", str(process.pid), status=1).out)
        self.assertEqual(list(self.samples(self.dapple("stat", "--prometheus").out)["dapple_up"].values()), [0])
        process.send_signal(signal.SIGCONT)
        self.assertEqual(len(self.look(process)["connections"]), 2)
        process.kill()
        process.wait()
        self.assertEqual(stat_sockets(), [])
        self.assertEqual(self.report("stat"), [])
        self.assertIn("no process", self.dapple("stat", str(process.pid), status=1).err)
        self.assertIn("no adapter", self.dapple("stat", str(os.getpid()), status=1).err)

    def test_names_stay_text(self) -> None:
        name = 'a\\"b :=\udcff'
        self.use_conf(entry('"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'))
        program = self.folder / "x\x1b[2J\n"
        program.symlink_to(PUPPET)
        self.assertTrue(self.start(program, name, stdin=subprocess.PIPE).stdout.readline())
        looks = [self.start(DAPPLE, "stat", *words) for words in ([], ["--json"], ["--prometheus"])]
        text, document, metrics = (self.finish(each).out for each in looks)
        self.assertNotIn("\x1b", text)
        self.assertEqual(json.loads(document)[0]["adapter"], 'a\\"b :=\ufffd')
        self.assertEqual(list(self.samples(metrics)["dapple_regions"].values()), [1])


class Access(Puppets):
    def census_for(self, user: int) -> bytes:
        [name] = stat_sockets()
        with socket.socket(socket.AF_UNIX) as visitor:
            os.seteuid(user)
            try:
                visitor.connect("\0" + name)
            finally:
                os.seteuid(0)
            visitor.settimeout(60)
            return visitor.makefile("rb").read()

    def test_only_its_user_and_root_can_look(self) -> None:
        if Path("/proc/self/uid_map").read_text().split()[2] == "1":
            self.skipTest("needs other users to become")
        process = self.puppet("tcp", "become 1234")
        self.assertEqual(self.census_for(4321), b"")
        self.assertTrue(self.census_for(1234).endswith(b"\nend\n"))
        self.assertEqual(self.look(process)["regions"], 1)

    def test_a_forked_child_answers_for_itself(self) -> None:
        process = self.puppet("tcp", "connect 1")
        child = self.order(process, "fork", "connect 2")
        self.assertEqual({each["pid"]: len(each["connections"]) for each in self.report("stat")},
                         {process.pid: 2, child: 4})

    def test_a_process_in_other_namespaces_is_found_by_its_number_here(self) -> None:
        launcher = self.puppet("tcp", under=("unshare", "--net", "--pid", "--kill-child", "sh", "-c",
                                             'ip link set lo up && exec "$0" "$1"'))
        [inner] = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        self.assertEqual([each["pid"] for each in self.report("stat", inner)], [int(inner)])

    def test_an_idle_program_stays_idle(self) -> None:
        process = self.puppet("shm", "connect 1", "write 0 8", "take 1")

        def switches() -> list[str]:
            return [re.findall(r"ctxt_switches.*", status.read_text())
                    for status in Path(f"/proc/{process.pid}/task").glob("*/status")]

        for _ in range(8):
            before = switches()
            time.sleep(1.1)
            if switches() == before:
                return
        self.fail("it keeps waking")


class Trace(Puppets):
    def test_each_process_has_a_file_whose_lines_say_whose_they_are(self) -> None:
        self.environment["DAPPLE_LOG"] = "info"
        run = (DAPPLE, "run", "--trace", "--log-file", self.folder / "log", "--")
        process = self.puppet("tcp", "connect 1", "write 0 48", "add 0 8", "take 2", under=run)
        self.assertEqual(self.finish(process).err, "")
        [file] = self.folder.iterdir()
        host = re.sub(r"[^\w.-]", "_", socket.gethostname())
        self.assertEqual(file.name, f"log.{host}.{process.pid}")
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        text = file.read_text()
        for line in text.splitlines():
            label, when, where, pid, thread = re.match(rf"dapple: (\w+): {ORIGIN} ", line).groups()
            self.assertEqual((where, pid), (host, str(process.pid)))
            self.assertTrue(thread == pid or label != "trace")
            moment = datetime.datetime.fromisoformat(when + "+00:00").timestamp()
            self.assertAlmostEqual(moment, time.time(), delta=300)
        local, remote = re.search(r"lmr_context=\[(\w+)\], rmr_context=\[(\w+)\]", text).groups()
        ep = re.search(rf"dat_ep_post_rdma_write\(ep=(\w+), count=1, segments=\{{address=\w+ length=48 "
                       rf"key={local}\}}, cookie=0x30, remote=\{{address=\w+ length=48 key={remote}\}}", text)[1]
        for part in (f"dat_ib_post_fetch_and_add(ep={ep}, addend=0x1, result={{address=",
                     f"[DAT_DTO_COMPLETION_EVENT ep={ep} cookie=0x30 status=0 length=48]",
                     f"[DAT_IB_DTO_EVENT ep={ep} cookie=0x8 ", f"[DAT_CONNECTION_EVENT_ESTABLISHED ep={ep}]",
                     " connected to 127.0.0.1:"):
            self.assertIn(part, text)

    def test_a_log_that_cannot_be_written_goes_to_standard_error(self) -> None:
        self.environment.update(DAPPLE_TRACE="1", DAPPLE_LOG_FILE=str(self.folder / "absent/log"))
        errors = self.finish(self.puppet("tcp")).err
        self.assertEqual(errors.count("cannot write to DAPPLE_LOG_FILE: No such file"), 1)
        self.assertIn(" dat_pz_create(", errors)

    def test_the_iwarp_extension_has_its_names(self) -> None:
        errors = self.dapple("run", "--trace", BIN / "dapple-example-socket", "pair", "tcp").err
        self.assertRegex(errors, r" dat_iw_ssp_create\(ia=\w+, socket_id=\d+, ep=0x.*ssp=\[0x\w+\]\) = DAT_SUCCESS")
        self.assertRegex(errors, r" dat_iw_socket_connect\(ep=\w+, socket_id=\d+, timeout=")

    def operations(self, path: Path) -> list[tuple[Json, Json | None]]:
        events = json.loads(path.read_text())
        ends = {event["id"]: event for event in events if event["ph"] == "e"}
        pairs = [(event, ends.pop(event["id"], None)) for event in events if event["ph"] == "b"]
        self.assertEqual(ends, {})
        for start, end in pairs:
            self.assertTrue(end is None or (end["name"] == start["name"] and end["ts"] >= start["ts"]))
        return pairs

    def test_the_timeline_has_each_operation_of_each_process(self) -> None:
        path = self.folder / "timeline.json"
        path.write_text("what an earlier run left")
        run = (DAPPLE, "run", "--timeline", path, "--")
        process = self.puppet("shm", "share", "connect 1", "receive 0 40", "write 0 40", "quiet 0 5",
                              "send 0 40", "add 0 8", "take 4", under=run)
        child = self.order(process, "fork", "connect 1", "read 0 7", "take 1")
        self.finish(process)
        found = [(start["pid"], start["name"], start["args"]["bytes"], end["args"].get("transferred"))
                 for start, end in self.operations(path)]
        self.assertCountEqual(found, [
            (process.pid, "Receive", 40, 40), (process.pid, "Write", 40, 40), (process.pid, "Write", 5, None),
            (process.pid, "Send", 40, 40), (process.pid, "Fetch and add", 8, 8), (child, "Read", 7, 7)])

    def test_the_timeline_of_a_stuck_program_shows_what_never_ended(self) -> None:
        path = self.folder / "timeline.json"
        process = self.puppet("tcp", "connect 1", "send 0 8", "take 1", "read 0 8",
                              under=(DAPPLE, "run", "--timeline", path, "--"))
        for _ in range(600):
            if '"Read"' in path.read_text():
                break
            time.sleep(0.05)
        process.kill()
        process.wait()
        self.assertEqual([(start["name"], end is None) for start, end in self.operations(path)],
                         [("Send", False), ("Read", True)])

    def test_a_timeline_that_cannot_be_written_is_reported(self) -> None:
        self.assertIn("timeline", self.dapple("run", "--timeline", self.folder, "true", status=1).err)
        other = self.folder / "other"
        other.write_text("precious")
        self.environment["DAPPLE_TIMELINE"] = str(other)
        self.assertIn("it is no timeline", self.finish(self.puppet("tcp", "connect 1", "write 0 1")).err)
        self.assertEqual(other.read_text(), "precious")


class Patience(Puppets):
    def test_long_waits_are_logged_once(self) -> None:
        early = self.puppet("tcp", "connect 1", "send 0 8")
        stuck = [self.puppet(path, "connect 1", "send 0 8", "send 0 8", "call") for path in ("tcp", "shm")]
        time.sleep(3)
        self.order(early, "receive 0 8")
        time.sleep(20)
        self.assertEqual(self.finish(early).err, "")
        for process in stuck:
            errors = self.finish(process).err
            self.assertEqual(len(re.findall(r"warning: a Send from \S+ has waited 10 s for a Receive", errors)), 1)


class Crowd(Puppets):
    def test_ten_thousand_connections(self) -> None:
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < 10100:
            self.skipTest("needs 10,100 descriptors")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        process = self.puppet("tcp", "connect 5000", "send 4999 8", "take 1")
        # Visitors that stop reading hold up neither the program nor another visitor.
        for _ in range(10):
            visitor = self.enterContext(socket.socket(socket.AF_UNIX))
            visitor.connect("\0" + stat_sockets()[0])
            self.assertEqual(visitor.recv(7), b"adapter")
        self.order(process, "write 0 8", "take 1")
        adapter = self.look(process)
        self.assertEqual(len({each["ep"] for each in adapter["connections"]}), 10000)
        self.assertEqual(kinds(adapter), ["send_without_receive"])


if __name__ == "__main__":
    unittest.main()
