"""The conformance suite on the lab's devices, for Dapple and for OFA's stack."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from shlex import quote
from xml.etree import ElementTree

from lab.sides import DEVICES, Lab
from lab.verdicts import Checks
from legacy.cases import Run
from legacy.judge import Side, debian_libraries

SUITE = "dapple-conformance"
SECONDS = 1800
SHARDS = 6  # more than the guest has processors, because tests spend their time waiting
OFA_SHARDS = 14  # and a test that fails mostly waits out its time
# OFA's provider hands an empty segment on to siw, which then crashes the guest's kernel.
FATAL_WITH_OFA = {"siw": [
    "Transfer.a_send_gathers_and_a_receive_scatters_in_array_order",
    "Transfer.a_write_gathers_and_moves_the_local_total",
]}
COLUMNS = {f"{prefix}{device}": f"{stack}, {device}"
           for device in DEVICES for prefix, stack in (("", "Dapple"), ("ofa-", "OFA"))}


def word_for(test: ElementTree.Element) -> str:
    if test.find("failure") is not None:
        return "failed"
    return "skipped" if test.find("skipped") is not None else "passed"


def results(lab: Lab, record: str) -> list[ElementTree.Element]:
    return [test for file in sorted(lab.records.glob(f"{record}.*.xml"))
            for test in ElementTree.parse(file).iter("testcase")]


def debians_rdma_core() -> list[str]:
    drivers = [*debian_libraries().glob("libibverbs/librxe-*"),
               *debian_libraries().glob("libibverbs/libsiw-*")]
    return ["librdmacm.so.1", *map(str, drivers)]


def preloads(side: Side, rdma_core: Sequence[str]) -> str:
    """Libraries to load once, since loading them in every forked test takes most of its time."""
    # OFA's provider does work when it loads, so each test must load that for itself.
    provider = [] if side.ofa_registry else ["libdapple-verbs.so.2"]
    return ":".join([*(rdma_core or debians_rdma_core()), *provider])


def measure(lab: Lab, side: Side, record: str, options: str, count: int = SHARDS,
            rdma_core: Sequence[str] = (), program: str = SUITE) -> str | None:
    """Runs the suite, and fails only if that gave no results for this stack."""
    shards = {}
    loader = f"env LD_PRELOAD={quote(preloads(side, rdma_core))}"
    for index in range(count):
        file = lab.records / f"{record}.{index}.xml"
        shard = replace(side, seconds=SECONDS, settings={
            "GTEST_TOTAL_SHARDS": str(count), "GTEST_SHARD_INDEX": str(index),
            "DAPPLE_LOG": "warn", **side.settings})
        command = f"{program} --ia {{ia}} --time-scale 3 --junit {quote(str(file))}"
        shards[file] = shard.launch(Run(f"{loader} {command} {options}", ()), side.address)
    failure = None
    for file, process in shards.items():
        outcome = process.finish()
        file.with_suffix(".log").write_text(outcome.output)
        if not file.exists() or outcome.libraries != side.libraries:
            failure = f"no results from {side.libraries}\n{outcome.output[-2000:]}"
    return failure


def certify(lab: Lab, side: Side, record: str, rdma_core: Sequence[str] = (), only: str = "*",
            program: str = SUITE, shards: int = SHARDS) -> str | None:
    """`only` is a filter of GoogleTest's."""
    options = f"--path verbs --gtest_filter={quote(only)}"
    if failure := measure(lab, side, record, options, shards, rdma_core, program):
        return failure
    tests = results(lab, record)
    words = Counter(map(word_for, tests))
    print(f"The suite on {record}: {dict(words)}")
    reasons = Counter(skip.get("message").strip().splitlines()[-1]
                      for test in tests for skip in test.iter("skipped"))
    for reason, count in reasons.most_common():
        print(f"{count:7} skipped: {reason}")
    failures = [f"{test.get('classname')}.{test.get('name')}: {failure.get('message')}"
                for test in tests for failure in test.findall("failure")[:1]]
    return "\n".join(failures) or (None if words["passed"] else "no test passed")


def checks(lab: Lab) -> Checks:
    for device in DEVICES:
        yield f"conformance.{device}", partial(certify, lab, lab.dapple(device), device)
    for device in DEVICES:
        others = "--gtest_filter=-" + ":".join(FATAL_WITH_OFA.get(device, []))
        yield f"compare.{device}", partial(measure, lab, lab.ofa(device), f"ofa-{device}", others,
                                           OFA_SHARDS)


def table(lab: Lab) -> str:
    """Passed / failed / skipped for each area, in Markdown."""
    columns = {title: results(lab, adapter) for adapter, title in COLUMNS.items()}
    areas, total = defaultdict(Counter), Counter()
    for title, tests in columns.items():
        for test in tests:
            for counts in areas[test.get("classname")], total:
                counts[title, word_for(test)] += 1
    rows = [["Area", *columns], ["---"] * (1 + len(columns))]
    for area, counts in (*sorted(areas.items()), ("**All**", total)):
        rows.append([area, *(" / ".join(str(counts[title, word])
                                        for word in ("passed", "failed", "skipped"))
                             for title in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
