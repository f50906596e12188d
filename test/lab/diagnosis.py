"""What a user learns of a Send with no Receive on a device. Only rxe holds one; siw breaks."""

import json
import os
import select
import subprocess
import time
from functools import partial

from lab.sides import SECONDS, Lab
from lab.verdicts import Checks


def held_send(lab: Lab) -> str | None:
    with subprocess.Popen([lab.build / "bin/tools-puppet", "rxe"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          env=os.environ | {"DAT_OVERRIDE": str(lab.conf)}) as puppet:
        try:
            # The first connection's Send finds a Receive, and must draw no warning.
            print("connect 2\nreceive 0 8\nsend 0 8\ntake 2\nsend 1 8", file=puppet.stdin, flush=True)
            select.select([puppet.stderr], [], [], SECONDS)
            shown = subprocess.run([lab.build / "bin/dapple", "stat", "--json", str(puppet.pid)],
                                   capture_output=True, text=True, timeout=SECONDS, check=True).stdout
            # A post has the provider look again 10 s later.
            print("write 0 8\ntake 1", file=puppet.stdin, flush=True)
            time.sleep(12)
            log = puppet.communicate("receive 1 8\ntake 2\n", timeout=SECONDS)[1]
        finally:
            puppet.kill()
    [adapter] = json.loads(shown)
    hangs = [(hang["kind"], hang["age_ms"] >= 10_000) for hang in adapter["hangs"]]
    paths = [connection["path"] for connection in adapter["connections"]]
    if hangs != [("request_unfinished", True)] or paths != ["verbs"] * 4:
        return shown
    if puppet.returncode != 0 or log.count("has waited 10 s, probably for a Receive") != 1:
        return f"exit status {puppet.returncode}\n{log}"
    return None


def checks(lab: Lab) -> Checks:
    yield "diagnosis.rxe.held-send", partial(held_send, lab)
