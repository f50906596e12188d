"""cm=socket on a RoCE device with no IP address, against OFA's libdaploscm, Dapple and strangers."""

import socket
import struct
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from lab.conformance import certify
from lab.sides import DEVICES, SECONDS, Lab, peer
from lab.verdicts import Check, Checks, by_status
from legacy.cases import CASES, Case
from legacy.judge import Side, check, report, run_client


def on_qualifier(qualifier: int) -> Case:
    case = CASES["dapltest-speed-write"]
    server, *clients = (replace(run, command=run.command.replace("{ia}", f"{{ia}} -n {qualifier}"))
                        for run in (case.server, *case.clients))
    return replace(case, server=server, clients=tuple(clients))


SMOKE = ["scm.*-serves.dtest", "scm.strangers"]
ADDRESS = DEVICES["siw"]  # of eth2, which only sets connections up
WITH_OFA = {name: CASES[name] for name in (
    "dtest", "dtest-large", "dtest-immediate", "dtestx", "dapltest-mixed", "dapltest-scatter",
    "dapltest-threads")} | {"reject": peer("reject"), "wide-qualifier": on_qualifier(0xAFFAB1E)}
PROVIDERS_OWN = {"events": "Events.*:Guest.*-*blamed_for_an_unanswered_request",  # rdma_cm's hint
                 "paths": "Paths.*:Move.two_devices_take_over", "removal": "Removal.*"}
CONF = Path("/tmp/scm.conf")  # in the guest
PEER_PORT = 18516 + 1000  # of peer.cpp's qualifier
REQUEST, CONSUMER_REJECT, PROVIDER_REJECT = 1, 3, 4


@contextmanager
def bare_device(lab: Lab) -> Iterator[None]:
    """Adds bare0, on an interface that has only the link-local address of its first GID."""
    verbs = lab.build / "lib/libdapple-verbs.so.2"
    CONF.write_text("".join(
        f'{name} u2.0 nonthreadsafe default "{library}" x.2.0 "{place}" ""\n'
        for name, library, place in (("bare", verbs, "bare0 1 shm=off cm=socket"),
                                     ("bare-auto", verbs, "bare0 1 shm=off"),
                                     ("ofa-bare", "libdaploscm.so.2", "bare0 1"))))
    shell = partial(subprocess.run, shell=True, check=True,
                    env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    shell("ip link add eth5 up type dummy && rdma link add bare0 type rxe netdev eth5")
    try:
        yield
    finally:
        shell("rdma link delete bare0 && ip link delete eth5")


def on_bare_device(lab: Lab, run: Check) -> str | None:
    with bare_device(lab):
        return run()


def under_dapple_run(lab: Lab, case: Case, theirs: Side) -> str | None:
    """The client opens the very entry that names libdaploscm. The server is OFA's."""
    clients = tuple(replace(run, command=f"dapple run -- {run.command}") for run in case.clients)

    class StandingIn(Side):
        libraries = {(lab.build / "lib" / name).resolve()
                     for name in ("libdat2.so.2", "libdapple-verbs.so.2")}

    client = StandingIn(lab.build, CONF, theirs.adapter, ADDRESS, "verbs", seconds=SECONDS)
    return check(replace(case, clients=clients), theirs, client)


def request(version: int = 9, private_size: int = 0, lid: int = 0) -> bytes:
    header = struct.pack("!HH12xH20xHI19xB", version, REQUEST, private_size, lid, 77, 2)
    return header.ljust(150 if version < 8 else 148, b"\0") + bytes(private_size)


def answer_to(message: bytes) -> bytes:
    """All that the listener sends before it closes."""
    with suppress(ConnectionError), socket.create_connection((ADDRESS, PEER_PORT), SECONDS) as caller:
        caller.sendall(message)
        return caller.recv(4096, socket.MSG_WAITALL)
    return b""


def kind_of(record: bytes) -> int:
    return int.from_bytes(record[2:4], "big")


def strangers(_: ExitStack) -> Iterator[str]:
    """The program would accept the first request that it saw, and then fail."""
    for name, message in {"text": b"GET / HTTP/1.0\r\n\r\n", "version 5": request(5),
                          "too much private data": request(private_size=69),
                          "a ready": struct.pack("!HH", 9, 5)}.items():
        if answer_to(message):
            yield f"{name} was answered"
    if kind_of(answer_to(request(lid=7))) != PROVIDER_REJECT:
        yield "a caller on InfiniBand was not refused"


def idlers(stack: ExitStack) -> Iterator[str]:
    """More than the listener keeps, each with half a request. They stay while the client runs."""
    callers = [stack.enter_context(socket.create_connection((ADDRESS, PEER_PORT), SECONDS))
               for _ in range(300)]
    for caller in callers:
        with suppress(ConnectionError):
            caller.sendall(request()[:70])
    with suppress(ConnectionError):
        if callers[0].recv(1):
            yield "half a request was answered"


def after(meddle: Callable[[ExitStack], Iterator[str]], side: Side) -> str | None:
    """A proper client must still get through."""
    case = peer("transfer")
    server = side.launch(case.server, ADDRESS)
    with ExitStack() as stack:
        found = list(meddle(stack)) if server.wait_for(case.ready) else ["no server"]
        reports = [run_client(case, case.clients[0], side, ADDRESS)]
    case = replace(case, harmless="refused .* on InfiniBand")
    reports.append(report(case, case.server, side, server.finish(10)))
    found += [fault for some, _ in reports for fault in some]
    return "\n".join([*found, *(output for _, output in reports)]) if found else None


def first_answer(side: Side, message: bytes) -> tuple[bytes, str]:
    """What a program that rejects its first caller answers, and what it prints."""
    case = peer("reject")
    server = side.launch(case.server, ADDRESS)
    answer = answer_to(message) if server.wait_for(case.ready) else b"no server"
    return answer, server.finish(1).output


def old_version(side: Side) -> str | None:
    answer, output = first_answer(side, request(6, private_size=68))
    right = answer[:4] == struct.pack("!HH", 6, CONSUMER_REJECT) and answer[150:153] == b"not"
    return None if right else f"the answer is {answer.hex()}\n{output}"


def allow(side: Side) -> str | None:
    def with_allow(subnet: str) -> tuple[bytes, str]:
        return first_answer(replace(side, settings={**side.settings, "DAPPLE_ALLOW": subnet}),
                            request())

    answer, output = with_allow("10.77.3.0/24")
    if answer or "outside the subnets of allow=" not in output:
        return f"an outsider got {answer.hex()}\n{output}"
    answer, output = with_allow("10.77.2.0/24")
    return None if kind_of(answer) == CONSUMER_REJECT else f"an insider was kept out\n{output}"


def with_key(side: Side) -> Side:
    file = "/tmp/scm.key"
    subprocess.run([side.build / "bin/dapple", "keygen", file], check=True, capture_output=True)
    return replace(side, settings={**side.settings, "DAPPLE_KEY_FILE": file})


def key(side: Side) -> str | None:
    """A bare request must not reach the program, and holders of the key still use the device."""
    def bare_request(_: ExitStack) -> Iterator[str]:
        if answer_to(request()):
            yield "a request without the key was answered"

    return after(bare_request, with_key(side))


def providers_own(lab: Lab, tests: str) -> str | None:
    """Tests of test/lab/verbs, on the devices that have an address."""
    settings = [f"DAT_OVERRIDE={lab.build}/test/lab/verbs/dat.conf", "DAPPLE_CM=socket"]
    return by_status(["env", *settings, str(Path(__file__).parent / "verbs/with-spare"), "rxe",
                      f"{lab.build}/bin/lab-verbs", "--ia", "rxe", "--time-scale", "4",
                      "--gtest_brief=1", f"--gtest_filter={tests}"])


def cases(lab: Lab) -> Checks:
    ours = Side(lab.build, CONF, "bare", ADDRESS, "verbs", seconds=SECONDS,
                settings={"DAPL_SCM_NETDEV": "eth2"})
    automatic = replace(ours, adapter="bare-auto")
    theirs = replace(ours, adapter="ofa-bare", path=None, ofa_registry=True)
    for name, case in WITH_OFA.items():
        yield f"ofa-serves.{name}", partial(check, case, theirs, ours)
        yield f"dapple-serves.{name}", partial(check, case, ours, theirs)
    yield "both-dapple.wrapped-port", partial(check, on_qualifier(65000), ours, ours)
    yield "auto.ofa-serves", partial(check, peer("reject"), theirs, automatic)
    yield "auto.dapple-serves", partial(check, peer("reject"), automatic, theirs)
    yield "dapple-run", partial(under_dapple_run, lab, peer("transfer"), theirs)
    for name in "dtestsrq", "socket-example":
        yield f"both-dapple.{name}", partial(check, CASES[name], ours, ours)
    yield "strangers", partial(after, strangers, ours)
    yield "idlers", partial(after, idlers, ours)
    yield "old-version", partial(old_version, ours)
    yield "allow", partial(allow, ours)
    yield "key", partial(key, ours)
    yield "auto.both-dapple", partial(check, peer("reject"), automatic, automatic)
    yield "conformance", partial(certify, lab, ours, "scm")


def checks(lab: Lab) -> Checks:
    for name, run in cases(lab):
        yield f"scm.{name}", partial(on_bare_device, lab, run)
    for name, tests in PROVIDERS_OWN.items():
        yield f"scm.{name}", partial(providers_own, lab, tests)
