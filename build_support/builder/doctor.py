"""Runs every check for some cells, and reports all problems at once."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from build_support.base import console
from build_support.base.errors import Error, UsageError
from build_support.base.platforms import WINDOWS
from build_support.base.text import suggest
from build_support.bazel import caches
from build_support.builder import checks
from build_support.builder.finished import Inventory
from build_support.config.settings import Settings
from build_support.plan.recipe import Recipe
from build_support.plan.steps import CellPlan, Step
from build_support.plan.support import Verdict
from build_support.toolchain.tools import finders

NAMES = """
    support source patches xla-pin arguments conflict python certificates msys2 compiler bazel
    cuda cudnn paths tool-paths symlinks disk memory caches
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        lines = [*self.detail.splitlines(), *([f"Fix: {self.fix}"] if self.fix else [])]
        return f"{self.status:<4}  {self.name:<12}  " + f"\n{'':20}".join(lines)


def examine(plans: Iterable[CellPlan], inventory: Inventory, settings: Settings) -> list[Check]:
    """Checks what the plans' steps need. Cells that agree share a line."""
    for name in set(settings.waive) - set(NAMES):
        raise UsageError(f"There is no check `{name}` to waive.", suggest(name, NAMES))
    found = []
    for plan in plans:
        found.append(_run("support", partial(_support, plan)))
        for step in plan.steps:
            assert plan.recipe
            found += [_run(*check) for check in _checks(plan.recipe, step, inventory)]
    waived = (
        dataclasses.replace(check, status="warn", detail=f"Waived: {check.detail}")
        if check.status == "fail" and check.name in settings.waive and check.name != "support"
        else check
        for check in dict.fromkeys(found)
    )
    return sorted(waived, key=lambda check: NAMES.index(check.name))


def require_healthy(plans: Iterable[CellPlan], inventory: Inventory, settings: Settings) -> None:
    found = examine(plans, inventory, settings)
    for check in found:
        if check.status != "ok":
            console.say(str(check))
    if failed := list(dict.fromkeys(check.name for check in found if check.status == "fail")):
        raise Error(
            f"Nothing was compiled, because these checks fail: {', '.join(failed)}.",
            f"Apply the fixes above. If a check is wrong for you: --waive {failed[0]}",
        )


def _run(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", check())
    except checks.DoubtError as doubt:
        return Check(name, "warn", doubt.cause, doubt.fix)
    except Error as error:
        return Check(name, "fail", error.cause, error.fix)


def _support(plan: CellPlan) -> str:
    match plan.verdict:
        case Verdict("refused", reason):
            raise Error(f"{plan.cell} is refused. {reason}", "`jax-wheels plan` lists what works.")
        case Verdict("unproven", reason):
            raise checks.DoubtError(f"{plan.cell} is unproven. {reason}")
    assert plan.recipe
    return f"{plan.cell}: {plan.recipe.title}"


def _checks(
    recipe: Recipe, step: Step, inventory: Inventory
) -> Iterator[tuple[str, Callable[[], str]]]:
    if step.action == "reuse":
        return
    needs = step.needs(recipe)
    found = finders(needs, recipe.settings)
    for name, find in found.items():
        if step.compiles or name == "python":
            yield name, partial(checks.tool, find, name, recipe, needs)
    if step.action == "fetch":
        return
    yield "source", partial(checks.source, recipe)
    yield "patches", partial(checks.patches, recipe)
    yield "conflict", partial(checks.conflict, step, inventory)
    if not step.compiles:
        return
    yield "xla-pin", partial(checks.xla_pin, recipe)
    yield "arguments", partial(checks.arguments, recipe, step)
    yield "paths", partial(checks.paths, recipe)
    yield "tool-paths", partial(checks.tool_paths, recipe, found)
    if recipe.cell.platform == WINDOWS:
        yield "symlinks", partial(checks.symlinks, recipe)
    yield "disk", partial(checks.disk, recipe)
    yield "memory", partial(checks.memory, recipe)
    yield "caches", partial(_caches, recipe.settings)


def _caches(settings: Settings) -> str:
    caches.check(settings)
    return f"up to {settings.cache_size} here; remote: {settings.remote_cache or 'none'}"
