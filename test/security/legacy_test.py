"""Debian's programs over TCP, with the key that the environment names."""

import os
import sys
from pathlib import Path

from legacy.cases import CASES
from legacy.judge import Side, check

build = Path(os.environ["BUILD_TREE"])
side = Side(build, build / "test/dat.conf", "tcp", "127.0.0.1", "tcp",
            settings={"DAPPLE_KEY_FILE": os.environ["DAPPLE_KEY_FILE"]})
sys.exit("\n".join(f"{name}: {fault}" for name, case in CASES.items()
                   if not case.needs_ib and name != "dtest-defaults"  # that one moves gigabytes
                   and (fault := check(case, side, side))) or None)
