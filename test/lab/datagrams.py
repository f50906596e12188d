"""Debian's programs on datagram endpoints: on queue pairs, and over UDP beside a device."""

from dataclasses import replace
from functools import partial

from lab.sides import Lab
from lab.verdicts import Checks
from legacy.cases import DATAGRAM_CASES
from legacy.judge import check

SMOKE = ["datagrams.rxe.dtestsrq"]


def checks(lab: Lab) -> Checks:
    rxe = lab.dapple("rxe")
    for name, case in DATAGRAM_CASES.items():
        yield f"datagrams.rxe.{name.replace('-datagrams', '')}", partial(check, case, rxe, rxe)
    case = DATAGRAM_CASES["dtestsrq-datagrams"]
    siw = replace(lab.dapple("siw"), path="tcp")
    yield "datagrams.siw.dtestsrq", partial(check, case, siw, siw)
    mixed, software = replace(rxe, path="tcp"), lab.software("rxe")
    # Each side would otherwise size its datagrams by its own MTU.
    small = replace(case, server=replace(case.server, command=f"{case.server.command} -b 512"),
                    clients=tuple(replace(run, command=f"{run.command} -b 512")
                                  for run in case.clients))
    yield "datagrams.rxe-serves-software", partial(check, small, mixed, software)
    yield "datagrams.software-serves-rxe", partial(check, small, software, mixed)
