"""The judge must fail real runs that went wrong, even when they exit with 0."""

import sys
import unittest
from dataclasses import replace
from pathlib import Path

from legacy.cases import CASES, TOO_SHORT, alone
from legacy.judge import check, debian_libraries, loopback

TCP = loopback(Path(sys.argv.pop()), "tcp")
DTEST = CASES["dtest"]


class Judge(unittest.TestCase):
    def test_passes_a_good_run(self):
        self.assertIsNone(check(DTEST, TCP, TCP))

    def test_sees_another_registry(self):
        other = replace(TCP, settings={"LD_LIBRARY_PATH": str(debian_libraries())})
        self.assertIn("it loaded", check(CASES["dapltest-pz"], other, other))

    def test_sees_another_path_on_the_server(self):
        self.assertIn("over shm", check(DTEST, replace(TCP, path="shm"), TCP))

    def test_sees_a_part_that_did_not_run(self):
        def only_write(run):
            return replace(run, command=f"{run.command} -w")

        case = replace(DTEST, server=only_write(DTEST.server),
                       clients=(only_write(*DTEST.clients),))
        self.assertIn("it printed /RDMA read buffer", check(case, TCP, TCP))

    def test_sees_a_failed_assertion_that_is_called_a_pass(self):
        case = alone("dapltest -T F -D absent -f connmgt", "Result: PASS")
        self.assertIn("it printed an error: rc == DAT_SUCCESS failed", check(case, TCP, TCP))

    def test_lengthens_only_a_run_that_was_merely_short(self):
        def account(words):
            case = CASES["dapltest-pz"]
            short = replace(case.clients[0], longer=case.clients[0], expect=("totals",),
                            command=f"sh -c '{case.clients[0].command}; echo {words}'")
            return check(replace(case, clients=(short,)), TCP, TCP)

        self.assertIsNone(account(TOO_SHORT))
        self.assertIn("it printed an error", account(f"{TOO_SHORT}; echo mismatch"))

    def test_sees_a_hang(self):
        case = alone("dapltest -T S -D {ia}")
        self.assertIn("it did not finish", check(case, TCP, replace(TCP, seconds=0.5)))


unittest.main()
