"""Asks the shell completion what it would offer.

Usage: completion_test.py SCRIPT TOOL
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT, TOOL = sys.argv[1:3]
PRESS_TAB = """source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_dapple "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def output(*command: str, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True, **options)
    assert not done.stderr, done.stderr
    return done.stdout


def offers(line: str, **options) -> set[str]:
    return set(output("bash", "-c", PRESS_TAB, SCRIPT, TOOL, *line.split(" "), **options).split())


class Completion(unittest.TestCase):
    def test_every_command_and_option(self) -> None:
        commands = offers("") - {"--help", "--version"}
        self.assertLessEqual({"run", "env", "info", "doctor", "perf"}, commands)
        for command in commands:
            table = output(TOOL, command, "--help").partition("Options:")[2]
            options = set(re.findall(r"(?m)^  (?:-. \[ )?(--[\w-]+)", table))
            self.assertIn("--help", options)
            self.assertEqual(offers(f"{command} -"), options)

    def test_values(self) -> None:
        for line, expected in {
            "do": {"doctor"},
            "env --shell ": {"sh", "csh", "module"},
            "perf --check --wait ": {"poll", "block", "memory"},
            "perf --wait poll --exp": {"--expect-path"},
            "perf --expect-path v": {"verbs"},
            "perf --op send,r": {"send,read"},
            "perf --size = 8 : 1M --op = w": {"write"},
            "perf --port ": set(),
            "info --ia sh": {"shm", "shm-ib"},
            "run --interface l": {"lo"},
            "frob -": set(),
        }.items():
            self.assertEqual(offers(line), expected, line)

    def test_a_program_and_then_its_own_arguments(self) -> None:
        for line in "run bas", "run --trace -- bas", "run --ia shm bas", "doctor bas":
            self.assertIn("bash", offers(line), line)
        for line in "run -- bash --tr", "run bash bas", "info bas":
            self.assertEqual(offers(line), set(), line)

    def test_an_adapters_name_stays_text(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            conf = Path(folder, "dat.conf")
            conf.write_text('$(>ran) u2.0 threadsafe default libdapple-socket.so.2 d.2.0 "lo 0" ""\n')
            environment = os.environ | {"DAT_OVERRIDE": str(conf)}
            self.assertEqual(offers("info --ia ", env=environment, cwd=folder), {"$(>ran)"})
            self.assertFalse(Path(folder, "ran").exists())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
