"""The verbs provider under AddressSanitizer with UBSan, and under ThreadSanitizer.

These checks use the trees `address` and `thread` beside the lab's own, which `./dev lab` builds.
rdma-core and the kernel are not instrumented, so what a device does to memory is not seen.
"""

from functools import partial

from lab import conformance, stress
from lab.sides import DEVICES, Lab
from lab.verdicts import Checks, lacks
from legacy.judge import Side

RUNTIMES = {"address": b"__asan_", "thread": b"__tsan_"}
# The lab preloads libraries, and so puts them ahead of the sanitizer's.
SETTINGS = {"ASAN_OPTIONS": "verify_asan_link_order=0", "UBSAN_OPTIONS": "print_stacktrace=1"}


def sanitized(lab: Lab, tree: str, device: str) -> Side:
    build = lab.build.parent / tree
    provider = build / "lib/libdapple-verbs.so.2"
    if not provider.exists() or RUNTIMES[tree] not in provider.read_bytes():
        lacks(f"a sanitized provider in {build}, which `./dev lab sanitizers` builds")
    return Lab(build).dapple(device, settings=SETTINGS)


def certify(lab: Lab, tree: str, device: str, only: str = "*") -> str | None:
    """A report fails the check even if its process was about to die on purpose."""
    record = f"{tree}-{device}"
    failure = conformance.certify(lab, sanitized(lab, tree, device), record, only=only)
    logs = [log.read_text() for log in lab.records.glob(f"{record}.*.log")]
    reports = [log[max(0, log.index("Sanitizer") - 2000):][:8000] for log in logs
               if "Sanitizer" in log]
    return "\n".join(filter(None, [failure, *reports])) or None


def run_stress(lab: Lab, tree: str) -> str | None:
    return stress.run(sanitized(lab, tree, "rxe"))


def checks(lab: Lab) -> Checks:
    for tree in RUNTIMES:
        for device in DEVICES:
            yield f"sanitizers.{tree}.{device}", partial(certify, lab, tree, device)
        yield f"sanitizers.{tree}.stress", partial(run_stress, lab, tree)
