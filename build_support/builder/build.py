"""The build: from settings to verified wheel sets in `out/<variant>/`."""

import itertools
import re
import time
from collections.abc import Iterable
from pathlib import Path

from build_support.base import console
from build_support.base.errors import Error, TimeLimitError, UsageError
from build_support.base.platforms import host_platform
from build_support.bazel import caches
from build_support.bazel.server import opened
from build_support.bazel.workspace import Workspace
from build_support.builder import doctor, finished
from build_support.builder.cell import CellWork
from build_support.builder.deliver import deliver
from build_support.builder.report import Report
from build_support.builder.requests import gather
from build_support.config.settings import Settings
from build_support.plan.recipe import Recipe
from build_support.plan.steps import CellPlan, plan_cells
from build_support.plan.support import judge
from build_support.source.resolve import fetch_source

# The limit counts from here, so that all the sessions of one nox run share it.
_STARTED = time.monotonic()


def build(settings: Settings) -> list[Path]:
    """Returns the wheels. A cell that fails does not hold back the others."""
    return build_recipes(buildable(settings), settings)


def buildable(settings: Settings) -> list[Recipe]:
    """The selected cells. What can be refused is refused before anything is fetched."""
    if not (settings.python or settings.cuda):
        raise UsageError(
            "No cell is named.",
            "Name one, as in --python 3.11 --cuda 12.1. `jax-wheels plan` lists them.",
        )
    for online in (False, True):
        entries = gather(settings, host_platform(), online=online)
        verdicts = {e.cell: judge(e) if isinstance(e, Recipe) else e.verdict for e in entries}
        _refuse(CellPlan(cell, verdict) for cell, verdict in verdicts.items())
    return [entry for entry in entries if isinstance(entry, Recipe)]


def build_recipes(recipes: list[Recipe], settings: Settings) -> list[Path]:
    inventory = finished.Inventory(settings, online=True)
    plans = plan_cells(recipes, inventory)
    _refuse(plans)
    for plan in plans:
        _announce(plan)
    for plan in plans:
        if plan.recipe and any(step.action == "build" for step in plan.steps):
            fetch_source(plan.recipe.source)
    doctor.require_healthy(plans, inventory, settings)

    report = Report()
    delivered: list[Path] = []
    failures = []
    try:
        for workspace, group in itertools.groupby(recipes, Workspace.of):
            with opened(workspace) as session:
                for recipe in group:
                    try:
                        work = CellWork(recipe, session, report, _deadline(settings))
                        delivered += deliver(work, inventory)
                    except TimeLimitError:
                        raise
                    except Error as error:
                        if len(recipes) == 1:
                            raise
                        console.say(f"error: {error}")
                        failures.append(f"{recipe.cell}: {error.cause.splitlines()[0]}")
    finally:
        report.finish()
        if inventory.made:
            caches.trim(settings)
    if failures:
        raise Error(
            "\n  ".join([f"{len(failures)} of {len(recipes)} cells failed:", *failures]),
            "The details are above. Another run builds only what is missing.",
        )
    return delivered


def _refuse(plans: Iterable[CellPlan]) -> None:
    refused = [f"{p.cell}: {p.verdict.reason}" for p in plans if p.verdict.status == "refused"]
    if refused:
        raise UsageError("\n".join(f"Refused {line}" for line in refused))


def _announce(plan: CellPlan) -> None:
    assert plan.recipe
    recipe = plan.recipe
    shape = ": one monolithic jaxlib, with CUDA inside" if recipe.monolithic else ""
    about = f" ({recipe.profile.description})" if recipe.profile.description else ""
    console.say(f"{plan.cell}: {recipe.title}{about}, profile {recipe.profile_name}{shape}")
    for name, tree in recipe.source.trees.items():
        console.say(f"  {'source' if name == 'jax' else name}: {tree}")
    for step in plan.steps:
        for wheel in step.wheels:
            console.say(f"  {step.action} {wheel.name} ({step.reason})")


def _deadline(settings: Settings) -> float | None:
    if not settings.time_limit:
        return None
    units = {"h": 3600, "m": 60, "s": 1}
    parts = re.findall(r"(\d+)(\w)", settings.time_limit)
    return _STARTED + sum(int(count) * units[unit] for count, unit in parts)
