"""The random API stress of test/reliability, on the verbs provider."""

from dataclasses import replace
from functools import partial

from lab.sides import Lab
from lab.verdicts import Checks
from legacy.cases import Run
from legacy.judge import Side

SECONDS = 1800
COMMAND = "dapple-reliability --ia {ia} --path verbs --time-limit 300 stress."


def run(side: Side) -> str | None:
    settings = {**side.settings, "DAPPLE_LOG": "error", "DAPPLE_FALLBACK": "off"}
    outcome = replace(side, seconds=SECONDS, settings=settings).launch(
        Run(COMMAND, ()), side.address).finish()
    figures = [line.strip() for line in outcome.output.splitlines() if " rounds, " in line]
    if outcome.status != 0 or outcome.libraries != side.libraries or not figures:
        return f"status {outcome.status} with {sorted(map(str, outcome.libraries))}\n{outcome.output}"
    print(*figures)
    return None


def checks(lab: Lab) -> Checks:
    yield "stress.rxe", partial(run, lab.dapple("rxe"))
