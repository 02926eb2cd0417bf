"""Gathers the facts that a plan is made from."""

import datetime
import functools
import platform as host
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from build_support.base import environment
from build_support.base.platforms import CPU, Platform
from build_support.config.settings import Settings
from build_support.plan.cells import candidates, select_cells
from build_support.plan.recipe import Recipe
from build_support.plan.source import Source
from build_support.plan.steps import CellPlan
from build_support.plan.support import unlisted
from build_support.source.resolve import inspect_source, read_bazelrc

# Taken once, so that nox sessions on either side of midnight make one set.
_TODAY = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d")


def running_python() -> str:
    return ".".join(host.python_version_tuple()[:2])


def gather(settings: Settings, platform: Platform, *, online: bool) -> list[Recipe | CellPlan]:
    """A recipe for each selected cell, or its refusal if no profile lists it."""
    settings = _looked_up(settings)
    profiles = candidates(settings)

    @functools.cache
    def source(name: str) -> Source:
        return inspect_source(profiles[name], settings.bazel_options, online=online)

    def usual(name: str) -> tuple[Iterable[str], Iterable[str]]:
        if profiles[name].package != "jax":
            return [running_python()], [CPU]
        release = source(name).release
        pythons = release.python if source(name).stock else release.locks or release.python
        return pythons, [CPU, *release.cuda]

    return [
        CellPlan(cell, unlisted(cell, settings))
        if name is None
        else Recipe(
            cell=cell,
            profile_name=name,
            profile=profiles[name],
            source=source(name),
            settings=settings,
            bazelrc="\n".join(map(read_bazelrc, profiles[name].bazelrc)),
            host_traits=_host_traits(settings),
        )
        for cell, name in select_cells(settings, platform, profiles, usual)
    ]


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
