"""What the three packages hold, and how the RPM and the .deb get on with OFA's."""

import os
import re
from functools import partial
from pathlib import Path

from lab.verdicts import Checks
from portable import elf
from portable.release import ROOT, Release, output

LINKED_IN = ("boost", "fmt", "gcc-runtime", "googletest", "isa-l", "nlohmann-json", "openssl",
             "rdma-core")
REQUIRED = ("bin/dapple", "bin/dapple-conformance", "etc/dat.conf", "include/dat2/udat.h",
            "lib/libdat2.so.2", "lib/libdat2.so", "lib/libdat.so.1", "lib/libdat.so",
            "lib/libdapple-socket.so.2", "lib/libdapple-verbs.so.2", "lib/libdapple-tls.so.1",
            "share/doc/Dapple/LICENSE",
            "share/man/man3/dat_ep_post_send.3", "share/man/man7/dat.7",
            "share/bash-completion/completions/dapple",
            *(f"share/doc/Dapple/licences/{name}" for name in LINKED_IN))
# Outside its own folder, a package may have only names that OFA's packages never had.
OWN_PATH = re.compile(r"/opt/dapple(/.*)?|/usr/(bin|share/[\w/-]+)/(dapple|dat_|dat\.7)[^/]*")


def files_of(prefix: Path) -> dict[str, bytes | str]:
    return {str(path.relative_to(prefix)): os.readlink(path) if path.is_symlink()
            else path.read_bytes() for path in prefix.rglob("*") if not path.is_dir()}


def tarball(release: Release) -> str | None:
    files = files_of(release.prefix)
    faults = [f"{name} is missing" for name in REQUIRED if not (release.prefix / name).is_file()]
    faults += [f"{name} names {path}" for name, data in files.items() for path in (ROOT, release.kit)
               if bytes(path) + b"/" in os.fsencode(data)]
    if list(release.prefix.parent.iterdir()) != [release.prefix]:
        faults.append("it holds more than its one folder")
    return "\n".join(faults) or None


def symbols(release: Release) -> str | None:
    return elf.account(elf.binaries(list(release.prefix.rglob("*"))), release.kit)


def difference(release: Release, root: Path) -> str | None:
    """So what is found of the tarball holds for each package."""
    ours, theirs = files_of(release.prefix), files_of(root / "opt/dapple")
    return "\n".join(f"{name} is not as in the tarball" for name in sorted(ours | theirs)
                     if ours.get(name) != theirs.get(name)) or None


def deb(release: Release) -> str | None:
    output(["dpkg-deb", "--extract", release.deb, release.work / "deb"])
    return difference(release, release.work / "deb")


def rpm(release: Release) -> str | None:
    def query(option: str) -> list[str]:
        return output(["rpm", "--query", "--package", option, release.rpm]).splitlines()

    # What the rpm of RHEL 7 understands, and what that system has.
    features = "CompressedFileNames|FileDigests|PayloadFilesHavePrefix"
    available = rf"rpmlib\(({features})\)|config\(dapple\)|/bin/sh|libc\.so\.6|libgcc_s\.so\.1"
    faults = [f"it requires {it}" for it in query("--requires") if not re.match(available, it)]
    faults += [f"it provides {it}" for it in query("--provides") if "dapple" not in it]
    faults += [f"it owns {it}" for it in query("--list") if not OWN_PATH.fullmatch(it)]
    if query("--configfiles") != ["/opt/dapple/etc/dat.conf"]:
        faults.append("an upgrade would overwrite dat.conf")

    root = release.work / "rpm"
    in_root = ["unshare", "--map-root-user", "rpm", "--root", root, "--dbpath", "/rpmdb"]
    output([*in_root, "--install", "--nodeps", "--noscripts", "--ignorearch", release.rpm])
    faults += filter(None, [difference(release, root)])
    output([*in_root, "--erase", "--noscripts", "dapple"])
    if (root / "opt/dapple").exists():
        faults.append("erasing it left files behind")
    return "\n".join(faults) or None


def checks(release: Release) -> Checks:
    for check in tarball, symbols, deb, rpm:
        yield f"contents.{check.__name__}", partial(check, release)
