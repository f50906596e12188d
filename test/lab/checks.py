"""The checks that run whole programs on the lab's devices."""

import json
import os
import re
import subprocess
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from lab.sides import DEVICES, SECONDS, Lab, peer
from lab.verdicts import Check, Checks, lacks
from legacy.cases import CASES, Case
from legacy.judge import Side, check

TWO_TOOLS = ("dtest", "dapltest-mixed")
SMOKE = [f"programs.*.{name}" for name in (*TWO_TOOLS, "socket-example")]


def both(case: Case, side: Side) -> Check:
    return partial(check, case, side, side)


def programs(lab: Lab) -> Checks:
    """The whole table of Debian's programs, on the verbs provider."""
    for device, (name, case) in product(DEVICES, CASES.items()):
        run = both(case, lab.dapple(device))
        if device == "siw" and case.needs_ib:
            run = partial(lacks, "siw has no immediate data or atomics")
        if name != "dtest-defaults":  # gigabytes, too many to emulate; dtest-large stands in
            yield f"programs.{device}.{name}", run


def with_siw(lab: Lab, case: Case, server: str, mpa: str, crc: str) -> str | None:
    """Sets both ends to one kind of start-up, and reads from the wire that it was used."""
    revision, peer_to_peer = 1 if mpa == "1" else 2, mpa == "p2p"
    parameters = {Path("/sys/module/siw/parameters", name): value for name, value in (
        ("mpa_version", revision), ("peer_to_peer", peer_to_peer),
        ("mpa_crc_required", crc == "siw"))}
    defaults = {file: file.read_text() for file in parameters}
    settings = {"DAPPLE_MPA": mpa, "DAPPLE_CRC": "on" if crc == "dapple" else "off"}
    # Only the lab's patched siw starts so. It is then sent empty Reads, which it can mishandle.
    if server == "dapple" and (peer_to_peer or crc == "siw"):
        settings["DAPPLE_WRITE_COMPLETION"] = "sent"
    host = lab.host(settings=settings)
    sides = (host, lab.ofa("siw")) if server == "dapple" else (lab.ofa("siw"), host)
    with (lab.records / "link.pcap").open("rb") as capture:
        capture.seek(0, 2)
        try:
            for file, value in parameters.items():
                file.write_text(str(int(value)))
            failure = check(case, *sides)
        finally:
            for file, text in defaults.items():
                file.write_text(text)
        replies = re.findall(rb"MPA ID Rep Frame(.)(.)..(.)", capture.read(), re.DOTALL)
    seen = {(ord(rev), bool(ord(flags) & 0x40), bool(ord(flags) & 0x10 and ord(first) & 0x80))
            for flags, rev, first in replies}
    wanted = {(revision, crc != "none", peer_to_peer)}
    if not failure and seen != wanted:
        return f"the replies had (revision, CRC, peer-to-peer) {seen}, not {wanted}"
    return failure


def iwarp(lab: Lab) -> Checks:
    """The socket provider on the host, and OFA's stack on siw. `crc-X` says who asks for CRCs."""
    # Only an initiating siw asks for CRCs; as a responder it echoes the request.
    askers = {"dapple": ("none", "dapple", "siw"), "ofa": ("none", "dapple")}
    for server, mpa in product(askers, ("1", "2", "p2p")):
        # Revision 1 carries no Read limits. OFA's server takes them as 0, and can do no Reads.
        names = ("dtest-stream", "dapltest-write") if (server, mpa) == ("ofa", "1") else TWO_TOOLS
        for crc, name in product(askers[server], names):
            # dtest edits a buffer that is being read, and siw sums it before it copies it.
            if crc != "none" and name.startswith("dtest"):
                continue
            yield (f"iwarp.{server}-serves.mpa-{mpa}.crc-{crc}.{name}",
                   partial(with_siw, lab, CASES[name], server, mpa, crc))


def for_ofa_client(case: Case, device: str) -> Case:
    """On siw, the close of a dapltest server can overtake the completion of the Send that told it
    to quit, and OFA's client reports that Send as failed. The server's exit shows that it came."""
    *work, last = case.clients
    if device != "siw" or "Quit_Cmd" not in last.expect:
        return case
    overtaken = replace(last, expect=("Client Exiting",),
                        harmless="status 2, op OP_SEND|Client_Cmd_Send-reaping")
    return replace(case, clients=(*work, overtaken))


def ofa_peer(lab: Lab) -> Checks:
    """The verbs provider on one side, and OFA's stack on the other."""
    cases = {name: CASES[name] for name in TWO_TOOLS} | {"reject": peer("reject")}
    for device, (name, case) in product(DEVICES, cases.items()):
        ours, theirs = lab.dapple(device), lab.ofa(device)
        yield f"ofa-peer.{device}.ofa-serves.{name}", partial(check, case, theirs, ours)
        if (device, name) != ("siw", "reject"):  # OFA's client loses all reject data on siw
            yield (f"ofa-peer.{device}.dapple-serves.{name}",
                   partial(check, for_ofa_client(case, device), ours, theirs))


def ofa_provider(lab: Lab) -> Checks:
    """OFA's providers under Dapple's registry."""
    cases = {name: CASES[name] for name in TWO_TOOLS}
    cases["local-scope"] = peer("transfer", "lab-peer-local")
    for device, (name, case) in product(DEVICES, cases.items()):
        yield (f"ofa-provider.{device}.{name}",
               both(for_ofa_client(case, device), lab.ofa_provider(device)))
    yield "ofa-provider.rxe.dtestx", both(CASES["dtestx"], lab.ofa_provider("rxe"))


def ofa_registry(lab: Lab) -> Checks:
    """Dapple's providers under OFA's registry."""
    sides = [lab.dapple("siw"), lab.dapple("rxe"), lab.software("siw")]
    for side, name in product(sides, (*TWO_TOOLS, "socket-example")):
        yield (f"ofa-registry.{side.adapter}.{name}",
               both(CASES[name], replace(side, ofa_registry=True)))


def conversion(lab: Lab) -> Checks:
    """A converted socket stays in software when only one side has a device."""
    for device in DEVICES:
        verbs, software = replace(lab.dapple(device), path="tcp"), lab.software(device)
        run = partial(check, CASES["socket-example"])
        yield f"conversion.{device}.verbs-serves", partial(run, verbs, software)
        yield f"conversion.{device}.socket-serves", partial(run, software, verbs)


def opens_on(lab: Lab, name: str, addresses: set[str]) -> str | None:
    tool = str(lab.build / "bin/dapple")
    report = subprocess.run([tool, "run", "--", tool, "info", "--ia", name, "--json"],
                            env=os.environ | {"DAT_OVERRIDE": "/etc/dat.conf"}, text=True,
                            capture_output=True, timeout=SECONDS)
    adapter = json.loads(report.stdout)["adapters"][0] if report.returncode == 0 else {}
    if adapter.get("transport") == "verbs" and adapter.get("address") in addresses:
        return None
    return f"it is not a device at {addresses}\n{report.stdout}{report.stderr}"


def stock_names(lab: Lab) -> Checks:
    """Under `dapple run`, Debian's names open on their devices, and an absent one on any device."""
    places = {"ofa-v2-iwarp": {DEVICES["siw"]}, "ofa-v2-cma-roe-eth3": {DEVICES["rxe"]},
              "ofa-v2-mlx4_0-1": set(DEVICES.values())}
    for name, addresses in places.items():
        yield f"stock-names.{name}", partial(opens_on, lab, name, addresses)


def checks(lab: Lab) -> Checks:
    for group in programs, conversion, ofa_peer, ofa_provider, ofa_registry, stock_names, iwarp:
        yield from group(lab)
