"""The plan, with the commands that it would run. Nothing here changes anything."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from build_support.base.errors import Error
from build_support.base.platforms import Platform, host_platform
from build_support.bazel.workspace import Workspace
from build_support.builder.planning import plan_cells
from build_support.builder.run import Run
from build_support.config.settings import Settings
from build_support.plan.commands import Places, invocation
from build_support.plan.steps import CellPlan, Compile, Refused, Step

Json = dict[str, Any]


def preview(settings: Settings, platform: Platform, *, online: bool) -> list[Json]:
    """One entry for each cell, as `plan --json` prints it."""
    run, outcomes = Run(settings, online=online), plan_cells(settings, platform, online=online)
    schedule = run.schedule(each for each in outcomes if isinstance(each, CellPlan))
    steps = {plan.cell: [_step(plan, step, run) for step in own] for plan, own in schedule}
    return [_cell(each) | {"steps": steps.get(each.cell, [])} for each in outcomes]


def _cell(plan: Refused | CellPlan) -> Json:
    request = plan.request
    trees = request.source.trees if request else {}
    return {
        "platform": plan.cell.platform,
        "python": plan.cell.python,
        "cuda": plan.cell.cuda,
        "profile": request and request.profile_name,
        "package": request and request.profile.package,
        "jax": request and request.source.version,
        "source": {name: str(tree) for name, tree in trees.items()},
        "status": plan.status,
        "reason": plan.reason,
    }


def _step(plan: CellPlan, step: Step, run: Run) -> Json:
    entry: Json = {
        "action": step.action,
        "wheels": [str(wheel.name) for wheel in step.wheels],
        "args": [],
        "reason": step.reason,
        "keys": [wheel.key for wheel in step.wheels],
    }
    if step.action != "build":
        return entry
    if any(map(run.conflicts, step.wheels)):
        entry["reason"] += "; CONFLICT: the index has this name from other inputs (see --build-tag)"
    command = invocation(plan.spec, step.roles, _places(plan, step, run))
    entry |= {"args": list(command.args), "command": command.argv, "env": dict(command.env)}
    if not isinstance(step, Compile):
        return entry
    lines = plan.bazelrc(command.bazelrc).splitlines()
    compile, cuda = plan.spec.compile, plan.spec.cuda if step.gpu else None
    return entry | {
        "bazelrc": [line for line in lines if line and not line.startswith("#")],
        "requirements": list(compile.requirements),
        "tools": {
            "bazel": compile.bazel,
            "compiler": compile.compiler.kind or "hermetic",
            "cuda": cuda and cuda.version,
            "cudnn": cuda and cuda.cudnn,
        },
    }


def _places(plan: CellPlan, step: Step, run: Run) -> Places:
    """Placeholders stand for what this host cannot tell."""
    tools = run.toolchain(plan, gpu=step.gpu)
    needs = tools.needs
    needed = {"bazel": True, "compiler": needs.compiler, "cuda": needs.local_cuda}
    paths = {n: Path(f"<{n}>") for n, wanted in (needed | {"cudnn": needs.cudnn}).items() if wanted}
    with suppress(Error):  # We build nothing on this kind of host.
        if plan.cell.platform == host_platform():
            paths |= {name: tool.path for name in paths if (tool := tools.usable(name))}
            return Workspace.of(plan).places(plan.spec, paths)
    return Workspace(Path("<work>")).places(plan.spec, paths)
