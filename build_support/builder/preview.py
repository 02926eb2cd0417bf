"""The plan, with the commands that it would run. Nothing here changes anything."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from build_support.base.errors import Error
from build_support.base.platforms import Platform, host_platform
from build_support.bazel.workspace import Workspace
from build_support.builder.finished import Inventory
from build_support.builder.requests import gather
from build_support.config.settings import Settings
from build_support.plan import bazelrc
from build_support.plan.commands import invocation
from build_support.plan.recipe import Recipe
from build_support.plan.steps import CellPlan, Step, plan_cells
from build_support.toolchain.tools import finders

Json = dict[str, Any]


def preview(settings: Settings, platform: Platform, *, online: bool) -> list[Json]:
    """One entry for each cell, as `plan --json` prints it."""
    inventory = Inventory(settings, online=online)
    plans = plan_cells(gather(settings, platform, online=online), inventory)
    return [_cell(plan, inventory) for plan in plans]


def _cell(plan: CellPlan, inventory: Inventory) -> Json:
    recipe = plan.recipe
    trees = recipe.source.trees if recipe else {}
    return {
        "platform": plan.cell.platform,
        "python": plan.cell.python,
        "cuda": plan.cell.cuda,
        "profile": recipe and recipe.profile_name,
        "package": recipe and recipe.profile.package,
        "jax": recipe and recipe.source.version,
        "source": {name: str(tree) for name, tree in trees.items()},
        "status": plan.verdict.status,
        "reason": plan.verdict.reason,
        "steps": [_step(recipe, step, inventory) for step in plan.steps if recipe],
    }


def _step(recipe: Recipe, step: Step, inventory: Inventory) -> Json:
    entry: Json = {
        "action": step.action,
        "wheels": [str(wheel.name) for wheel in step.wheels],
        "args": [],
        "reason": step.reason,
        "keys": [wheel.key for wheel in step.wheels],
    }
    if step.action != "build":
        return entry
    if any(map(inventory.conflicts, step.wheels)):
        entry["reason"] += "; CONFLICT: the index has this name from other inputs (see --build-tag)"
    needs = step.needs(recipe)
    found = finders(needs, recipe.settings)
    paths = {name: Path(f"<{name}>") for name in found}
    workspace = Workspace(Path("<work>"))
    with suppress(Error):  # The placeholders stand for what this host cannot tell.
        if recipe.cell.platform == host_platform():
            workspace = Workspace.of(recipe)
            for name in ("bazel", "compiler", "cuda", "cudnn"):
                with suppress(Error, KeyError):
                    paths[name] = found[name]().path
    run = invocation(recipe, step.roles, workspace.places(recipe, paths))
    entry |= {"args": list(run.args), "command": run.argv, "env": dict(run.env)}
    if not step.compiles:
        return entry
    lines = bazelrc.render(recipe, run.bazelrc).splitlines()
    return entry | {
        "bazelrc": [line for line in lines if line and not line.startswith("#")],
        "requirements": list(recipe.requirements),
        "tools": {
            "bazel": needs.bazel,
            "compiler": needs.compiler or "hermetic",
            "cuda": needs.cuda and (recipe.cuda_key or needs.cuda),
            "cudnn": needs.cuda and recipe.cudnn,
        },
    }
