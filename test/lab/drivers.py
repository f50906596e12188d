"""The verbs provider on models of real adapters' drivers; see profiles/layer.hpp."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from lab import conformance
from lab.sides import Lab
from lab.verdicts import Checks

TABLE = Path(__file__).parent / "profiles/profiles.hpp"
VENDORS = dict(re.findall(r'\{\.name = "(.*?)", \.vendor = 0x(\w+)', TABLE.read_text()))
SMOKE = [f"profiles.{name}.{check}" for name in ("irdma-x722", "qedr-roce")
         for check in ("habits", "sample")]

# What the layer cannot make rxe do.
BEYOND_THE_MODEL = {
    "Connection.unreachable_when_the_host_does_not_answer": "the iWARP profiles use no TCP",
    "Srq.receives_use_the_zone_of_the_srq": "rxe checks an SRQ's buffers against the pair's zone",
}
# The tests of the suite that reach the most habits in the least time.
SAMPLE = [
    "Connection.established_reaches_both_sides_*", "Connection.peer_rejected_*",
    "Connection.non_peer_rejected_when_the_*", "Connection.accept_completion_error_*",
    "Disconnect.either_flag_*", "Disconnect.the_death_of_an_idle_peer_*",
    "Disconnect.a_reset_ep_*", "Legacy.rule_04_*", "Legacy.rule_06_*", "Limits.max_private_data_*",
    "Limits.max_iov_*", "Transfer.no_segments_*", "Protection.a_read_with_a_wrong_key_*",
    "Rmr.a_bound_range_*", "Rmr.read_to_rmr_*", "Srq.a_disconnect_flushes_*",
    "IbExtension.write_with_immediate_*", "IbExtension.a_misaligned_atomic_*",
]


@contextmanager
def a_huge_page() -> Iterator[None]:
    """What ibv_fork_init breaks matters only on a host that has some."""
    reserved = Path("/proc/sys/vm/nr_hugepages")
    before = reserved.read_text()
    reserved.write_text("1")
    try:
        yield
    finally:
        reserved.write_text(before)


def certify(lab: Lab, profile: str, check: str, **choice) -> str | None:
    """A broken rule fails the check even if no test noticed the end of that process."""
    record = f"{profile}-{check}"
    layer = f"{lab.build}/test/lab/profiles/liblab-driver-profiles.so"
    side = lab.dapple("rxe", settings={"DRIVER_PROFILE": profile})
    with a_huge_page():
        failure = conformance.certify(lab, side, record,
                                      [layer, *conformance.debians_rdma_core()], **choice)
    logs = "".join(log.read_text() for log in lab.records.glob(f"{record}.*.log"))
    broken = sorted(set(re.findall(r"driver profile .*", logs)))
    if not failure and not re.search(f"Vendor .*{VENDORS[profile]}", logs):
        failure = "the adapter's vendor is not the profile's, so the layer was not in effect"
    return "\n".join(filter(None, [*broken, failure])) or None


def whole_suite(lab: Lab, profile: str) -> str | None:
    for test, reason in BEYOND_THE_MODEL.items():
        print(f"Left out: {test}, since {reason}")
    return certify(lab, profile, "conformance", only="-" + ":".join(BEYOND_THE_MODEL))


def checks(lab: Lab) -> Checks:
    for profile in VENDORS:
        run = partial(certify, lab, profile, shards=2)
        yield f"profiles.{profile}.habits", partial(run, "habits", program="lab-habits")
        yield f"profiles.{profile}.sample", partial(run, "sample", only=":".join(SAMPLE))
        yield f"profiles.{profile}.conformance", partial(whole_suite, lab, profile)
