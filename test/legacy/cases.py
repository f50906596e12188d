"""The table of programs: how each is run, and what it must print.

In a command, {ia} is that side's adapter and {address} is the server's address. Exit status proves
little with Debian's programs, and dtest even passes after skipping its parts, so every part that
matters has a pattern here. A pattern that is listed N times must match N times.
"""

from dataclasses import dataclass, replace

# In place of its totals, from a dapltest that ends within one tick of its coarse clock.
TOO_SHORT = "Test completed successfully, but cannot calculate stats"


@dataclass(frozen=True)
class Run:
    command: str
    expect: tuple[str, ...]
    longer: "Run | None" = None  # what to run next, if this one says that it was TOO_SHORT
    harmless: str | None = None  # like a Case's, for this run alone


@dataclass(frozen=True)
class Case:
    clients: tuple[Run, ...]  # run one after another
    server: Run | None = None
    ready: str = ""  # what the server prints once a client may connect
    announces: bool = False  # see Process.hold_announcement
    connections: int = 1  # the fewest that each program must report
    harmless: str | None = None  # lines that only look like errors
    needs_ib: bool = False  # the adapter must report the IB extension
    datagrams: bool = False  # its connections are exchanges of addresses


def dtest(options: str, *parts: str, **details) -> Case:
    """In a part, {peer} is the word that the other side writes into its buffers."""

    def run(role: str, peer: str) -> Run:
        expect = (*(part.format(peer=peer) for part in parts), r"DAPL Test Complete\. PASSED")
        return Run(f"dtest {role} -P {{ia}} {options}", expect)

    return Case((run("-h {address}", "server"),), run("-s", "client"),
                ready="Server waiting for connect request", announces=True, **details)


def pair(program: str, options: str, *expect: str, **details) -> Case:
    """A program whose two sides take the same options and print the same results."""
    return Case((Run(f"{program} -h {{address}} -P {{ia}} {options}", expect),),
                Run(f"{program} -s -P {{ia}} {options}", expect), **details)


def dtestx(options: str, *expect: str) -> Case:
    parts = ("RDMA_WRITE_WITH_IMMEDIATE_DATA", "CMP_SWAP", "FETCH_ADD")
    right_values = (r"= (?:0x)?(\w+), expected 0x\1\b",) * 5
    return pair("dtestx", f"-v {options}", *(f"{part} test - PASSED" for part in parts),
                *right_values, "immed/atomic test PASSED", *expect,
                ready="dat_psp_create success", announces=True, needs_ib=True)


def dtestx_datagrams(options: str) -> Case:
    """With datagrams, -h alone does not make a client."""
    expect = ("Recv RMR message", "UD test PASSED")
    return Case((Run(f"dtestx -c -h {{address}} -P {{ia}} -v {options}", expect),),
                Run(f"dtestx -s -P {{ia}} -v {options}", expect),
                ready="dat_psp_create success", announces=True, needs_ib=True, datagrams=True)


def dapltest(options: str, served: str, *expect: str) -> Case:
    """One test against a new server, which -T Q must then end."""
    client, done = "dapltest -T {test} -D {{ia}} -s {{address}} {rest}", "Client Exiting"
    test, rest = options.split(maxsplit=1)
    return Case((Run(client.format(test=test, rest=rest), (*expect, done)),
                 Run(client.format(test="Q", rest=""), ("Quit_Cmd", done))),
                Run("dapltest -T S -D {ia}", (served, r"DT_cs_Server .* Exiting")),
                ready="Service Point Ready")


def transaction(iterations: int, options: str) -> Case:
    totals = {"SR": "Send", "RW": "RDMA Write", "RR": "RDMA Read"}
    moved = [rf"Total {total} +: +(?!0\.00)\d" for op, total in totals.items() if op in options]
    run = None
    for count in iterations * 100, iterations * 10, iterations:
        case = dapltest(f"T -V -i {count} {options}", "Transaction Test Finished", *moved)
        run = replace(case.clients[0], longer=run)
    return replace(case, clients=(run, *case.clients[1:]))


def performance(operation: str) -> Case:
    return dapltest(f"P -i 100 {operation}", "Finished performance test",
                    f"raw: {operation.split()[0]}, 100,")


def alone(command: str, *expect: str, **details) -> Case:
    return Case((Run(command, expect),), connections=0, **details)


def functional(group: str, cases: int) -> Case:
    """A failed assertion is printed, and the case then says PASS all the same."""
    return alone(f"dapltest -T F -D {{ia}} -s {{address}} -f {group}", *("Result: PASS",) * cases,
                 harmless="Description: |dapple: warn.*: no adapter .(40|x|xsdf|x34|34df). ")


WRITE = "RDMA write buffer contains: {peer} RDMA write data"
# A side may read before its peer has changed the text there. Either text shows that the Read ran.
READ = r"RDMA read buffer contains: \w+ RDMA "
# With no Write to the client, its earlier text is the one that dtest starts that buffer with.
ONE_WAY_READ = r"RDMA read buffer contains: (?:\w+ RDMA |blah, blah)"
ALL_PARTS = (WRITE, READ, "Message PingPong")
SMALL = "-b 4096 -B 100"
MIXED = ("client RW 4096 2 server RW 4096 2 client RR 8192 1 server RR 8192 1 "
         "client SR 1024 3 server SR 1024 3")
LIMITS = ("IAs opened", *(f"{kind}s created" for kind in "PZ CNO EVD EP RSP PSP LMR".split()),
          "recv buffers posted per EP")

CASES = {
    "dtest": dtest(SMALL, *ALL_PARTS),
    "dtest-defaults": dtest("", *ALL_PARTS),
    "dtest-large": dtest("-b 300001 -B 10", *ALL_PARTS),
    "dtest-cno": dtest(f"{SMALL} -c", *ALL_PARTS, harmless="CNO notification: without EVD"),
    "dtest-polling": dtest(f"{SMALL} -p", *ALL_PARTS),
    "dtest-one-way": dtest(f"{SMALL} -u", ONE_WAY_READ, "Message PingPong", "RDMA WRITE DATA"),
    "dtest-stream": dtest(f"{SMALL} -w", WRITE),
    "dtest-immediate": dtest(f"{SMALL} -w", "RDMA WRITE IMM DATA", WRITE, needs_ib=True),
    "dtest-ping-pong": dtest("-W -B 50", "RDMA write PingPong"),
    "dtest-all-sizes": dtest("-D -a -b 131072 -B 5", "with DATA CHECK", r"\(5 x 1\)",
                             r"\(5 x 131072\)"),
    "dtestcm": pair("dtestcm", "-w -c 1000", "ALL 1000 CONNECTED", "Connection Test Complete",
                    ready="Accepting...", announces=True, connections=1000),
    "dtestsrq": pair("dtestsrq", "-c 4 -B 8", "ALL 4 CONNECTED", "RC SRQ Test Complete",
                     ready="ready on port", connections=4),
    "dtestsrq-none": pair("dtestsrq", "-S 0", "RC none SRQ Test Complete", ready="ready on port"),
    "dtestx": dtestx(""),
    "dtestx-counters": dtestx("-p", r"IA Cntrs:.* [1-9]", r"EP\[0\] Cntrs:.* [1-9]",
                              r"DTO_EVD Cntrs:.* [1-9]"),
    "dtestx-query": alone("dtestx -q -P {ia}", "Open_Query: .* DAT_IB_FETCH_AND_ADD=TRUE",
                          harmless="Open_Query: ", needs_ib=True),
    "dapltest-send": transaction(50, "client SR 4096 2 server SR 4096 3"),
    "dapltest-write": transaction(50, "client RW 4096 1 server RW 2048 4"),
    "dapltest-read": transaction(50, "client RR 4096 1 server RR 8192 1"),
    "dapltest-scatter": transaction(50, "client RR 4096 2 server RR 2048 4"),
    "dapltest-mixed": transaction(20, MIXED),
    "dapltest-threads": transaction(20, f"-t 4 -w 4 {MIXED}"),
    "dapltest-reserved": transaction(20, "-r client SR 4096 2 server RW 4096 2"),
    "dapltest-speed-write": performance("RW 4096 2"),
    "dapltest-speed-read": performance("RR 4096 1"),
    "dapltest-limits": alone("dapltest -T L -D {ia}", *(f"{limit}: [1-9]" for limit in LIMITS),
                             "LMR of .* OK|Largest LMR",
                             harmless="(create|open|recv).* fails: DAT_INSUFFICIENT_RESOURCES"),
    "dapltest-hwconn": functional("hwconn", 4),
    "dapltest-endpoint": functional("endpoint", 3),
    "dapltest-pz": functional("pz", 3),
    "dapltest-mem": functional("mem", 5),
    "dapltest-connmgt": functional("connmgt", 2),
    # Its eighteenth case, a CR query, is a stub that says UNSUPP without making the call.
    "dapltest-queryinfo": functional("queryinfo", 17),
    "socket-example": Case(
        (Run("dapple-example-socket client {ia} {address} 18515",
             ("RDMA Write: ", "RDMA Read: ", "data verified")),),
        Run("dapple-example-socket server {ia} {address} 18515", ("data verified",)),
        ready="listening on"),
}

DATAGRAM_CASES = {
    "dtestx-datagrams": dtestx_datagrams("-u"),
    "dtestx-datagrams-many": dtestx_datagrams("-U 4 -m"),
    "dtestcm-datagrams": pair("dtestcm", "-u -w -c 1000", "ALL 1000 CONNECTED",
                              "Connection Test Complete", ready="Accepting...", announces=True,
                              connections=1000, datagrams=True),
    "dtestsrq-datagrams": pair("dtestsrq", "-u -c 4 -B 8", "ALL 4 CONNECTED",
                               "UD SRQ Test Complete", ready="ready on port", connections=4,
                               datagrams=True),
}
