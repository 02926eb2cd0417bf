"""From recipes to steps: what is built, reused or fetched, and each wheel only once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from build_support.plan.cells import Cell
from build_support.plan.commands import needs_gpu
from build_support.plan.needs import Needs
from build_support.plan.recipe import Recipe
from build_support.plan.support import Verdict, judge
from build_support.plan.wheelset import Wheel, roles, wheel_set
from build_support.releases.packages import Role


@dataclass(frozen=True)
class Stock:
    """Whether a wheel exists already, and where, or why not."""

    reason: str
    path: Path | None = None
    published: str | None = None  # The variant of the index that has it.


@dataclass(frozen=True)
class Step:
    action: Literal["build", "reuse", "fetch"]
    wheels: tuple[Wheel, ...]
    reason: str
    stock: Stock | None = None  # For a wheel that is reused from before this plan.

    @property
    def roles(self) -> list[Role]:
        return [wheel.role for wheel in self.wheels]

    @property
    def compiles(self) -> bool:
        return self.action == "build" and "jax" not in self.roles

    def needs(self, recipe: Recipe) -> Needs:
        return recipe.needs(gpu=needs_gpu(recipe, self.roles))


@dataclass(frozen=True)
class CellPlan:
    cell: Cell
    verdict: Verdict
    recipe: Recipe | None = None  # None if no profile lists the cell.
    steps: tuple[Step, ...] = ()

    @property
    def published(self) -> bool:
        """The index has all of it, so there is nothing to do."""
        places = {step.stock.published if step.stock else None for step in self.steps}
        return places == {self.cell.variant}


Inventory = Callable[[Recipe, Wheel], Stock]


def plan_cells(entries: Iterable[Recipe | CellPlan], inventory: Inventory) -> list[CellPlan]:
    """Cells that are already refused pass through."""
    made: set[str] = set()
    return [
        entry if isinstance(entry, CellPlan) else _plan_cell(entry, inventory, made)
        for entry in entries
    ]


def _plan_cell(recipe: Recipe, inventory: Inventory, made: set[str]) -> CellPlan:
    verdict = judge(recipe)
    if verdict.status == "refused":
        return CellPlan(recipe.cell, verdict, recipe)
    wheels = wheel_set(recipe)
    if not wheels:
        reason = f"--wheels leaves nothing of this cell's set: {', '.join(roles(recipe))}."
        return CellPlan(recipe.cell, Verdict("refused", reason), recipe)
    steps = []
    to_compile = {}
    for wheel in wheels:
        if wheel.key in made:
            steps.append(Step("reuse", (wheel,), "an earlier cell makes it"))
            continue
        stock = inventory(recipe, wheel)
        if stock.path or stock.published:
            steps.append(Step("reuse", (wheel,), stock.reason, stock))
            continue
        made.add(wheel.key)
        if wheel.official:
            steps.append(Step("fetch", (wheel,), "upstream's, from your package index"))
        elif wheel.role == "jax":
            steps.append(Step("build", (wheel,), stock.reason))
        else:
            to_compile[wheel] = stock.reason
    if to_compile:  # Last, so that the quick steps fail before the long one starts.
        steps.append(
            Step("build", tuple(to_compile), "; ".join(dict.fromkeys(to_compile.values())))
        )
    return CellPlan(recipe.cell, verdict, recipe, tuple(steps))
