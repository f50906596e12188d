"""Runs the named checks, in the guest. Leaves a line for each in the shared folder.

usage: python3 -m lab.guest BUILD CHECK...
"""

import sys
from pathlib import Path

from lab.catalogue import guest_checks
from lab.sides import Lab
from lab.verdicts import verdict

if __name__ == "__main__":
    lab = Lab(Path(sys.argv[1]))
    checks = guest_checks(lab)
    for check_name in sys.argv[2:]:
        result = verdict(check_name, checks[check_name])
        with (lab.records / "results").open("a") as results:
            print(result, file=results)
