"""The checks of the aarch64 release. QEMU runs it on glibc 2.17, with this processor's memory order.

usage: python3 -m portable.arm KIT VERSION [PATTERN...]
"""

import sys
from functools import partial
from pathlib import Path

from lab.verdicts import Checks
from portable import contents
from portable.release import ISOLATE, Release, output, run_checks, unpacked


def conformance(release: Release, path: str) -> None:
    conf = release.work / "dat.conf"
    conf.write_text('dapple u2.0 nonthreadsafe default libdapple-socket.so.2 dapple.2.0 "lo 0" '
                    f'"shm={"on" if path == "shm" else "off"}"\n')
    libgcc = next((release.kit / "compiler/lib/gcc").rglob("libgcc_s.so.1")).parent
    output([ISOLATE, "env", f"DAT_OVERRIDE={conf}", "qemu-aarch64", "-L", release.glibc,
            "-E", f"LD_LIBRARY_PATH={libgcc}", release.prefix / "bin/dapple-conformance",
            "--ia", "dapple", "--path", path, "--no-skips", "--time-scale", "10", "--gtest_brief=1"])


def checks(release: Release) -> Checks:
    yield from contents.checks(release)
    for path in "tcp", "shm":
        yield f"conformance.{path}", partial(conformance, release, path)


if __name__ == "__main__":
    with unpacked(sys.argv[2], "aarch64", Path(sys.argv[1])) as unpacked_release:
        sys.exit(not run_checks(checks(unpacked_release), sys.argv[3:]))
