"""The conformance suite on the lab's devices, for Dapple and for OFA's stack."""

import shlex
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from lab.sides import DEVICES, Lab
from lab.verdicts import Checks
from legacy.cases import Run
from legacy.judge import Side

SECONDS = 1800
COLUMNS = {f"{prefix}{device}": f"{stack}, {device}"
           for device in DEVICES for prefix, stack in (("", "Dapple"), ("ofa-", "OFA"))}


def word_for(test: ElementTree.Element) -> str:
    if test.find("failure") is not None:
        return "failed"
    return "skipped" if test.find("skipped") is not None else "passed"


def measure(lab: Lab, side: Side, options: str) -> str | None:
    """Runs the suite, and fails only if that gave no results for this stack."""
    results = lab.records / f"{side.adapter}.xml"
    command = f"dapple-conformance --ia {{ia}} --junit {shlex.quote(str(results))} {options}"
    outcome = replace(side, seconds=SECONDS).launch(Run(command, ()), side.address).finish()
    results.with_suffix(".log").write_text(outcome.output)
    if not results.exists() or outcome.libraries != side.libraries:
        return f"no results from {sorted(map(str, side.libraries))}\n{outcome.output[-2000:]}"
    return None


def certify(lab: Lab, side: Side) -> str | None:
    if failure := measure(lab, side, "--path verbs --time-scale 4"):
        return failure
    tests = list(ElementTree.parse(lab.records / f"{side.adapter}.xml").iter("testcase"))
    words = Counter(map(word_for, tests))
    print(f"The suite on {side.adapter}: {dict(words)}")
    reasons = Counter(skip.get("message").strip().splitlines()[-1]
                      for test in tests for skip in test.iter("skipped"))
    for reason, count in reasons.most_common():
        print(f"{count:7} skipped: {reason}")
    failures = [f"{test.get('classname')}.{test.get('name')}: {failure.get('message')}"
                for test in tests for failure in test.findall("failure")[:1]]
    return "\n".join(failures) or (None if words["passed"] else "no test passed")


def checks(lab: Lab) -> Checks:
    for device in DEVICES:
        yield f"conformance.{device}", partial(certify, lab, lab.dapple(device))
    for device in DEVICES:
        yield f"compare.{device}", partial(measure, lab, lab.ofa(device), "")


def table(folder: Path) -> str:
    """Passed / failed / skipped for each area, in Markdown, from the results in the folder."""
    columns = {title: file for adapter, title in COLUMNS.items()
               if (file := folder / f"{adapter}.xml").exists()}
    areas, total = defaultdict(Counter), Counter()
    for title, file in columns.items():
        for test in ElementTree.parse(file).iter("testcase"):
            for counts in areas[test.get("classname")], total:
                counts[title, word_for(test)] += 1
    rows = [["Area", *columns], ["---"] * (1 + len(columns))]
    for area, counts in (*sorted(areas.items()), ("**All**", total)):
        rows.append([area, *(" / ".join(str(counts[title, word])
                                        for word in ("passed", "failed", "skipped"))
                             for title in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
