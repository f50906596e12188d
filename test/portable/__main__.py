"""The checks of the x86-64 release. The script `run` fetches what they need, and starts them."""

import argparse
import re
import shlex
import shutil
import sys
import tempfile
from functools import cache, partial
from itertools import product
from pathlib import Path

from lab.sides import DEVICES
from lab.verdicts import Checks, Skip
from legacy.judge import debian_libraries
from portable import contents, elf
from portable.release import (ISOLATE, ROOT, Command, Failure, Release, output, run_checks,
                              unpacked, unprivileged)

PATHS = {"tcp": "DAPPLE_SHM=off", "shm": "DAPPLE_SHM=on"}
PROGRAMS = ("dtest", "dapltest-mixed")


def rules_can_fail(release: Release, build: Path) -> str | None:
    """The plain build is not portable, and a C++ program that is linked as usual is no guest."""
    found = elf.account([*elf.product_of(build), elf.Binary(build / "bin/portable-host"),
                         elf.Binary(debian_libraries() / "libmlx5.so.1")], release.kit) or ""
    faults = (r"needs libisal", r"needs libstdc\+\+", "imports __cxa_throw", "exports _Znwm",
              r"imports \w+@GLIBC_2\.3\d", r"imports \w+@IBVERBS_", "looks in /")
    return "\n".join(f"nothing /{it}/" for it in faults if not re.search(it, found)) or None


def host(release: Release, build: Path, prefix: Path, own: Path, way: str) -> None:
    """Runs host.cpp with the libraries of `own` on its RPATH, or on LD_LIBRARY_PATH."""
    folder = Path(tempfile.mkdtemp(dir=release.work))
    program = shutil.copy(build / "bin/portable-host", folder)
    if way == "rpath":
        (folder / "own").symlink_to(own)
    start = [ISOLATE, "env", *([f"LD_LIBRARY_PATH={own}"] if way == "path" else [])]
    text = output([*start, prefix / "bin/dapple", "run", "--", program])
    sources = dict(re.findall(r"(\w+) comes from (.*)", text))
    for symbol, library in (("__cxa_throw", own / "libstdc++.so.6"),
                            ("__gxx_personality_v0", own / "libstdc++.so.6"),
                            ("dat_ia_openv", prefix / "lib/libdat2.so.2")):
        if not library.samefile(sources[symbol]):
            raise Failure(f"{symbol} comes from {sources[symbol]}, not {library}")


@cache
def old_kernel(release: Release) -> Command:
    return [release.compile(ROOT / "test/platform/old_kernel.c"), "3.10"]


@cache
def old_host(release: Release, libgcc: Path) -> Command:
    """Enters a system that has glibc 2.17, a libgcc_s of its age, the tarball and nothing else."""
    lib64 = shutil.copytree(release.glibc / "lib64", release.work / "lib64", symlinks=True)
    shutil.copy(libgcc / "libgcc_s.so.1", lib64)
    enter = [*unprivileged(), "bwrap", "--unshare-all", "--die-with-parent", "--clearenv",
             "--ro-bind", lib64, "/lib64", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
             "--ro-bind", release.work, release.work, "--chdir", "/"]
    try:
        output([*enter, "/lib64/libc.so.6"], "version 2.17")
    except Failure as failure:
        if "namespace" in str(failure).partition("\n")[2]:
            raise Skip("an ordinary user cannot create namespaces") from failure
        raise
    return enter


def on_old_host(release: Release, libgcc: Path, path: str) -> Command:
    return [*old_host(release, libgcc), "--setenv", *PATHS[path].split("=")]


def old_program(release: Release, libgcc: Path, path: str) -> None:
    headers = Path(tempfile.mkdtemp(dir=release.work))
    (headers / "dat2").symlink_to("/usr/include/dat2")
    program = release.compile(ROOT / "test/portable/transfer.c", f"-I{headers}",
                              debian_libraries() / "libdat2.so", "-Wl,--allow-shlib-undefined")
    output([*on_old_host(release, libgcc, path), "--setenv", "DAPPLE_LOG", "info",
            *old_kernel(release), release.prefix / "bin/dapple", "run", "--", program],
           r"data verified on glibc 2\.17 by user [1-9]", rf"(?s)(connected to \S+ over {path}.*){{2}}")


def old_conformance(release: Release, libgcc: Path, path: str) -> None:
    output([*on_old_host(release, libgcc, path), *old_kernel(release),
            release.prefix / "bin/dapple-conformance", "--ia", "dapple", "--path", path,
            "--address", "127.0.0.1", "--no-skips", "--time-scale", "3", "--gtest_brief=1"])


def loader_as_command(release: Release, libgcc: Path) -> None:
    output([*old_host(release, libgcc), "/lib64/ld-2.17.so", release.prefix / "bin/dapple", "info"],
           "libdapple-socket")


def programs(release: Release, where: str) -> Command:
    return ["env", f"PYTHONPATH={ROOT}/test", "PATH=/usr/bin:/bin", sys.executable, "-m",
            "portable.programs", str(release.prefix), where, *PROGRAMS]


def in_software(release: Release, path: str) -> None:
    output([ISOLATE, *old_kernel(release), *programs(release, path)])


def in_the_lab(release: Release) -> None:
    script = " && ".join(shlex.join(programs(release, device)) for device in DEVICES)
    output([ROOT / "test/lab/rdma-vm", "-t", "1500", "--", "sh", "-c", script])


def install_deb(release: Release) -> None:
    if "1 skipped" in (text := output([ROOT / "test/install/run", release.deb, "packages"])):
        raise Skip(re.findall("SKIP: (.*)", text)[0])


def checks(release: Release, build: Path, runtimes: dict[str, Path]) -> Checks:
    yield from contents.checks(release)
    yield "contents.rules-can-fail", partial(rules_can_fail, release, build)
    yield "contents.deb-installs", partial(install_deb, release)
    system = debian_libraries()  # its libdat2 is OFA's
    for (kind, prefix), (name, own), way in product(
            (("plain", build), ("tarball", release.prefix)),
            (*runtimes.items(), ("system", system)), ("path", "rpath")):
        yield f"host.{kind}.{name}.{way}", partial(host, release, build, prefix, own, way)
    yield "old-host.loader", partial(loader_as_command, release, runtimes["gcc-5"])
    for path in PATHS:
        yield f"old-host.{path}.program", partial(old_program, release, runtimes["gcc-5"], path)
        yield (f"old-host.{path}.conformance",
               partial(old_conformance, release, runtimes["gcc-5"], path))
        yield f"programs.{path}", partial(in_software, release, path)
    yield "programs.lab", partial(in_the_lab, release)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a plain build with its tests")
    parser.add_argument("--kit", type=Path, required=True)
    parser.add_argument("--version", required=True)
    parser.add_argument("--runtime", action="append", required=True, metavar="NAME=FOLDER")
    parser.add_argument("patterns", nargs="*")
    options = parser.parse_args()
    runtimes = {name: Path(folder) for name, folder in (it.split("=", 1) for it in options.runtime)}
    with unpacked(options.version, "x86_64", options.kit) as release:
        return run_checks(checks(release, options.build.resolve(), runtimes), options.patterns)


if __name__ == "__main__":
    sys.exit(not main())
