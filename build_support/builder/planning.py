"""Gathers the facts about this machine and the sources, and plans each selected cell."""

import datetime
import functools
import platform as host
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from build_support.base import environment
from build_support.base.errors import UsageError
from build_support.base.platforms import CPU, Platform, host_platform
from build_support.config.settings import Settings
from build_support.plan.cells import candidates, select_cells
from build_support.plan.source import Source
from build_support.plan.spec import Request
from build_support.plan.steps import CellPlan, Refused, plan_cell
from build_support.plan.support import unlisted
from build_support.releases.packages import package_named
from build_support.source.resolve import inspect_source

RUNNING_PYTHON = ".".join(host.python_version_tuple()[:2])
# Taken once, so that nox sessions on either side of midnight make one set.
_TODAY = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d")


def plan_cells(settings: Settings, platform: Platform, *, online: bool) -> list[Refused | CellPlan]:
    settings = _looked_up(settings)
    profiles, traits = candidates(settings), _host_traits(settings)

    @functools.cache
    def source(name: str) -> Source:
        return inspect_source(profiles[name], settings.bazel_options, online=online)

    def usual(name: str) -> tuple[Iterable[str], Iterable[str]]:
        if not package_named(profiles[name].package).follows_releases:
            return [RUNNING_PYTHON], [CPU]
        release = source(name).release
        locks = () if source(name).is_listed_release else release.locks
        return locks or release.python, [CPU, *release.cuda]

    return [
        plan_cell(Request(cell, name, profiles[name], source(name), settings, traits))
        if name
        else Refused(cell, unlisted(cell, settings))
        for cell, name in select_cells(settings, platform, profiles, usual)
    ]


def buildable(settings: Settings) -> list[CellPlan]:
    """The named cells of this host, or an error if any is refused."""
    if not (settings.python or settings.cuda):
        raise UsageError(
            "No cell is named.",
            "Name one, as in --python 3.11 --cuda 12.1. `jax-wheels plan` lists them.",
        )
    # Offline first, so that a refusal costs no download. Only a source with a URL can change then.
    plans = _unrefused(plan_cells(settings, host_platform(), online=False))
    if any(tree.url for plan in plans for tree in plan.spec.source.trees.values()):
        return _unrefused(plan_cells(settings, host_platform(), online=True))
    return plans


def _unrefused(outcomes: list[Refused | CellPlan]) -> list[CellPlan]:
    if refused := [each for each in outcomes if isinstance(each, Refused)]:
        raise UsageError("\n".join(f"Refused {each.cell}: {each.reason}" for each in refused))
    return [each for each in outcomes if isinstance(each, CellPlan)]


def _looked_up(settings: Settings) -> Settings:
    targets = [target for target in settings.gpu_targets if target != "native"]
    if "native" in settings.gpu_targets and settings.cuda != (CPU,):
        from build_support.toolchain.gpu import native_targets

        targets += native_targets()
    return replace(settings, gpu_targets=tuple(targets), date=settings.date or _TODAY)


def _host_traits(settings: Settings) -> str:
    passed = environment.matching(settings.pass_env)
    traits = [f"{name}={value}" for name, value in sorted(passed.items())]
    if settings.cpu_features == "native":
        cpuinfo = Path("/proc/cpuinfo")
        text = cpuinfo.read_text("utf-8") if cpuinfo.exists() else ""
        features = re.search(r"(?m)^(flags|Features)\s*:.*", text)
        traits.append(features[0] if features else host.platform())
    return "\n".join(traits)
