"""tshark, as an independent reader of the socket provider's traffic. Needs no guest.

usage: isolate python3 -m lab.decode BUILD
"""

import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from lab.sides import peer
from legacy.judge import check, loopback

PORT = 18516  # lab-peer's
OPCODES = {0x0: "Write", 0x1: "Read Request", 0x2: "Read Response", 0x3: "Send",
           0x4: "Send with Invalidate", 0x5: "Send with SE", 0x6: "Send with SE and Invalidate",
           0x7: "Terminate", 0xA: "Atomic Request", 0xB: "Atomic Response"}


def record(build: Path, capture: Path) -> str | None:
    """Captures lab-peer's port while it sends every kind of message."""
    # At Ethernet's MTU a message takes many FPDUs, as it would between hosts.
    subprocess.run(["ip", "link", "set", "lo", "mtu", "1500"], check=True)
    dumpcap = ["dumpcap", "-q", "-i", "lo", "-B", "32", "-f", f"port {PORT}", "-w", str(capture)]
    with subprocess.Popen(dumpcap, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            if not any(line.startswith("File:") for line in recorder.stderr):
                return "dumpcap did not start"
            side = loopback(build, "tcp")
            failure = check(replace(peer("messages"), harmless="an unknown key"), side, side)
            drain(capture)
            return failure
        finally:
            recorder.send_signal(signal.SIGINT)


def drain(capture: Path) -> None:
    """dumpcap drops what it has not read when it is stopped, so waits for a last datagram."""
    mark = b"end of the capture"
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(mark, ("127.0.0.1", PORT))
    deadline = time.monotonic() + 60
    while mark not in capture.read_bytes() and time.monotonic() < deadline:
        time.sleep(0.1)


def faults(capture: Path) -> list[str]:
    # Without these options other dissectors take the stream, or take short Sends for their own.
    decoded = ElementTree.fromstring(subprocess.run(
        ["tshark", "-r", str(capture), "-o", "tcp.try_heuristic_first:TRUE", "--disable-protocol",
         "rpcordma", "-Y", "tcp", "-T", "pdml"], capture_output=True, check=True).stdout)

    def fields(name: str) -> list[ElementTree.Element]:
        return decoded.findall(f".//*[@name='{name}']")

    def total(name: str) -> int:
        return sum(int(field.get("show")) for field in fields(name))

    opcodes = Counter(int(field.get("show"), 0) for field in fields("iwarp_rdma.opcode"))
    good = sum("Good CRC32" in field.get("showname") for field in fields("iwarp_mpa.crc_check"))
    lengths = [int(field.get("show")) for field in fields("iwarp_mpa.ulpdulength")]
    framed = (sum((2 + length + 3) // 4 * 4 + 4 for length in lengths)
              + 20 * len(fields("iwarp_mpa.pdlength")) + total("iwarp_mpa.pdlength"))
    resent = ".//field[@name='tcp.analysis.retransmission']/../../../../../field[@name='tcp.len']"
    sent = total("tcp.len") - sum(int(field.get("show")) for field in decoded.findall(resent))
    wanted = {
        **{f"a {name}": opcodes[opcode] > 0 for opcode, name in OPCODES.items()},
        "two Requests and two Replies": len(fields("iwarp_mpa.req")) == 2 == len(
            fields("iwarp_mpa.rep")),
        "one reject": total("iwarp_mpa.rej_flag") == 1,
        f"a good CRC on all {len(lengths)} FPDUs, only on {good}": good == len(lengths),
        f"all {sent} bytes in frames, only {framed}": framed == sent,
        "every packet well formed": not fields("_ws.malformed"),
    }
    return [f"tshark did not find {what}" for what, found in wanted.items() if not found]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    file = folder / "test/decode.pcapng"
    sys.exit(record(folder, file) or "\n".join(faults(file)) or None)
