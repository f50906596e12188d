"""Every check of the lab, by name.

A module of this folder adds checks by defining `checks(lab)`, which yields each with its name. Its
list `SMOKE`, if it has one, holds patterns for those that `./dev lab smoke` runs.
"""

import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

from lab.sides import Lab
from lab.verdicts import Check


def modules() -> list[ModuleType]:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]
    loaded = [importlib.import_module(f"lab.{name}") for name in names if name != "__main__"]
    return [module for module in loaded if hasattr(module, "checks")]


def guest_checks(lab: Lab) -> dict[str, Check]:
    return {name: run for module in modules() for name, run in module.checks(lab)}


def smoke_patterns() -> list[str]:
    return [pattern for module in modules() for pattern in getattr(module, "SMOKE", [])]
