"""A cell's configured workspace, for something other than its build."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from build_support.base import console, files, process
from build_support.base.errors import UsageError
from build_support.bazel.server import opened
from build_support.bazel.workspace import Workspace
from build_support.builder import doctor
from build_support.builder.build import buildable
from build_support.builder.cell import CellWork
from build_support.builder.finished import Inventory
from build_support.builder.report import Report
from build_support.config.settings import Settings
from build_support.plan.commands import Invocation, bazel_targets
from build_support.plan.recipe import Recipe
from build_support.plan.steps import plan_cells
from build_support.source.resolve import fetch_source


@dataclass(frozen=True)
class _Configured:
    work: CellWork
    run: Invocation
    bazel: list[str]
    env: dict[str, str]


def execute(settings: Settings, command: Sequence[str]) -> int:
    """Run a command where the build runs build.py, with all that it has there."""
    recipes = buildable(settings)
    if len(recipes) != 1:
        raise UsageError(f"{len(recipes)} cells are selected.", "Name one --python and one --cuda.")
    with _configured(recipes[0]) as cell:
        folder = cell.work.workspace.folder / "by-hand"
        name, script = (
            ("bazel.cmd", "@{} %*\r\n")
            if os.name == "nt"
            else ("bazel", '#!/bin/sh\nexec {} "$@"\n')
        )
        files.write_atomically(folder / name, script.format(" ".join(cell.bazel)).encode())
        (folder / name).chmod(0o755)
        env = cell.env | {"PATH": f"{folder}{os.pathsep}{cell.env['PATH']}"}
        argv = [*cell.bazel, *command[1:]] if command[0] == "bazel" else command
        console.say(f"In {cell.work.workspace.source}, a copy that the next build overwrites:")
        return process.attach(argv, env=env, cwd=cell.work.workspace.source)


def prefetch(settings: Settings) -> None:
    """Download the source, the tools and all that Bazel needs, and compile nothing."""
    for recipe in buildable(settings):
        with _configured(recipe) as cell, cell.work.report.phase(f"fetch {cell.work.name}"):
            prefix = "--bazel_options="
            options = [a.removeprefix(prefix) for a in cell.run.args if a.startswith(prefix)]
            if recipe.release.era == "F" and recipe.gpu:  # build.py writes this into no rc file.
                options.append("--config=cuda_libraries_from_stubs")
            targets = bazel_targets(recipe, cell.run.makes)
            cell.work.run([*cell.bazel, "build", "--nobuild", *options, *targets], cell.env)
    console.say("Fetched. The same command without --fetch-only compiles.")


@contextmanager
def _configured(recipe: Recipe) -> Iterator[_Configured]:
    settings = replace(recipe.settings, force=True, waive=(*recipe.settings.waive, "conflict"))
    inventory = Inventory(settings, online=False)
    (plan,) = plan_cells([recipe], inventory)
    step = next((step for step in plan.steps if step.compiles), None)
    if step is None:
        raise UsageError(f"{recipe.cell} compiles nothing.", "Leave out --jaxlib and --wheels.")
    fetch_source(recipe.source)
    doctor.require_healthy([plan], inventory, settings)
    with opened(Workspace.of(recipe)) as session:
        work, workspace = CellWork(recipe, session, Report()), session.workspace
        ready = work.prepare(step)
        run = work.command(step, ready)
        env = session.configure(recipe, step.needs(recipe), ready, run, work.jobs())
        if not recipe.profile.command:
            with work.report.phase(f"configure {work.name}"):
                work.run([*run.argv, "--configure_only"], env)
        bazel = str(workspace.bazel(ready["bazel"].path))
        try:
            yield _Configured(work, run, [bazel, f"--bazelrc={workspace.rc_file.as_posix()}"], env)
        finally:
            files.remove(workspace.events)  # It holds Bazel's whole environment.
