"""Starts programs on the host at the guest's request, for as long as the guest is up."""

import os
import subprocess
import threading
import time
from pathlib import Path

from lab.sides import Host

# siw fails a Send that has arrived whole if the peer's FIN comes back before siw's own send call
# has returned. The host outruns an emulated guest by that much, so its FINs are held for a time.
SLOW_CLOSE = """
table ip lab {
    set closing { type inet_service . inet_service; flags dynamic, timeout; timeout 5s; }
    set held { type inet_service . inet_service; flags dynamic, timeout; timeout 300ms; }
    chain output {
        type filter hook output priority 0;
        tcp flags & fin == 0 accept
        tcp sport . tcp dport != @closing \\
            add @closing { tcp sport . tcp dport } add @held { tcp sport . tcp dport }
        tcp sport . tcp dport @held drop
    }
}
"""


def link_is_up() -> bool:
    return "LOWER_UP" in subprocess.check_output(["ip", "link", "show", "tap0"], text=True)


if __name__ == "__main__":
    subprocess.run(["nft", "--file", "-"], input=SLOW_CLOSE, text=True, check=True)
    threading.Thread(target=Host().get_server().serve_forever, daemon=True).start()
    Path(os.environ["RDMA_VM_SHARE"], "host-ready").touch()
    while link_is_up():
        time.sleep(1)
