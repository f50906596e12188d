"""Starts programs on the host at the guest's request, for as long as the guest is up."""

import os
import subprocess
import threading
import time
from pathlib import Path

from lab.sides import Host


def link_is_up() -> bool:
    return "LOWER_UP" in subprocess.check_output(["ip", "link", "show", "tap0"], text=True)


if __name__ == "__main__":
    threading.Thread(target=Host().get_server().serve_forever, daemon=True).start()
    Path(os.environ["RDMA_VM_SHARE"], "host-ready").touch()
    while link_is_up():
        time.sleep(1)
