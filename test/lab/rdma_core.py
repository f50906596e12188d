"""The same verbs provider on the oldest and the newest rdma-core that conda-forge has.

Version 22 is not to be had. `as-22` stands in for it: the oldest, with librdmacm's later symbols
hidden, so that the provider connects as it must on 22.
"""

import shutil
import subprocess
from functools import partial
from itertools import product
from pathlib import Path

from lab import conformance
from lab.sides import DEVICES, Lab
from lab.verdicts import Checks, lacks
from legacy.cases import CASES, Run
from legacy.judge import Side, check

VERSIONS = {"as-22": "28.9", "oldest": "28.9", "newest": "65.0"}
PACKAGES = Path(__file__).resolve().parent.parent / "support/packages.sh"
WITHOUT_EXTERNAL_PAIRS = "librdmacm is older than version 23"


def folder(lab: Lab, variant: str) -> Path:
    return lab.build / "test/rdma-core" / variant


def fetch(lab: Lab, variant: str) -> None:
    """Done on the host. Leaves the two libraries and the lab's two drivers in their folder."""
    target = folder(lab, variant)
    shutil.rmtree(target, ignore_errors=True)
    if not shutil.which("micromamba"):
        return
    prefix = subprocess.check_output(
        ["bash", "-c", 'source "$0" && from_conda rdma-core "$1"', PACKAGES,
         f"rdma-core={VERSIONS[variant]}"], text=True).strip()
    target.mkdir(parents=True)
    for pattern in "libibverbs.so.1", "librdmacm.so.1", "libibverbs/librxe-*", "libibverbs/libsiw-*":
        library = next(Path(prefix, "lib").glob(pattern))
        (target / library.name).symlink_to(library)
    if variant == "as-22":
        manager = target / "librdmacm.so.1"
        code = manager.read_bytes()
        manager.unlink()
        manager.write_bytes(code.replace(b"RDMACM_1.2\0", b"HIDDEN_1.2\0"))


def libraries(lab: Lab, variant: str) -> list[str]:
    """In an order for LD_PRELOAD, which keeps Debian's libraries of the same names out."""
    if not folder(lab, variant).exists():
        lacks("micromamba, to fetch rdma-core from conda-forge")
    # Relative to the link, a library would not find those that conda-forge has put beside it.
    return [str(file.resolve()) for file in sorted(folder(lab, variant).iterdir())]


def on(lab: Lab, variant: str, device: str) -> Side:
    return lab.dapple(device, settings={"LD_PRELOAD": ":".join(libraries(lab, variant))})


def wrong_libraries(lab: Lab, variant: str, device: str) -> str | None:
    side = on(lab, variant, device)
    command = "env -u LD_DEBUG_OUTPUT dapple-example-hello {ia}"  # the loader reports to stderr
    output = side.launch(Run(command, ()), side.address).finish().output
    started = {line.partition("calling init: ")[2] for line in output.splitlines()}
    loaded = {file for file in started if "libibverbs" in file or "librdmacm" in file}
    if loaded != set(libraries(lab, variant)):
        return f"it loaded {sorted(loaded)}"
    if (WITHOUT_EXTERNAL_PAIRS in output) != (variant == "as-22"):
        return f"the provider is wrong about whether {WITHOUT_EXTERNAL_PAIRS}"
    return None


def certify(lab: Lab, variant: str, device: str) -> str | None:
    return wrong_libraries(lab, variant, device) or conformance.certify(
        lab, lab.dapple(device), f"{variant}-{device}", libraries(lab, variant))


def beside(lab: Lab, other: Side, device: str) -> str | None:
    """Between `as-22` and another stack, with each as the server."""
    old, case = on(lab, "as-22", device), CASES["dapltest-mixed"]
    return check(case, old, other) or check(case, other, old)


def checks(lab: Lab) -> Checks:
    for variant, device in product(VERSIONS, DEVICES):
        yield f"rdma-core.{variant}.{device}", partial(certify, lab, variant, device)
    for device in DEVICES:
        for name, other in ("dapple", lab.dapple(device)), ("ofa", lab.ofa(device)):
            yield f"rdma-core.as-22.{device}-with-{name}", partial(beside, lab, other, device)
