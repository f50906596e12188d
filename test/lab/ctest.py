"""CTest's tests with the label `lab`, as checks for the guest."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

from lab.sides import Lab
from lab.verdicts import Checks, by_status


def listing(lab: Lab) -> Path:
    return lab.build / "test/lab-tests.json"


def write_listing(lab: Lab) -> None:
    """Done on the host, where CTest starts quickly."""
    listing(lab).write_bytes(subprocess.check_output(
        ["ctest", "--show-only=json-v1", "--label-regex", "^lab$"], cwd=lab.build))


def run(test: dict) -> str | None:
    properties = {entry["name"]: entry["value"] for entry in test["properties"]}
    environment = dict(word.split("=", 1) for word in properties["ENVIRONMENT"] if word)
    return by_status(["timeout", "-k5", str(properties["TIMEOUT"]), *test["command"]],
                     env=os.environ | environment, cwd=properties["WORKING_DIRECTORY"])


def checks(lab: Lab) -> Checks:
    for test in json.loads(listing(lab).read_text())["tests"]:
        yield test["name"], partial(run, test)
