"""Sort the wheels of a folder, which may serve many Pythons and releases, into sets."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.version import Version

from build_support.releases.packages import project_of
from build_support.wheels.fault import BadWheelError
from build_support.wheels.name import WheelName


def sets_of(paths: Sequence[Path]) -> list[list[Path]]:
    """One set for each jaxlib. A wheel that fits none joins the nearest, whose audit then fails.

    Left out are wheels of other projects, and those that a higher build tag replaces.
    """
    names = _newest_builds(paths)
    cores = [path for path in names if _role(names[path]) == "jaxlib"]
    cores = cores or [path for path in names if _role(names[path]) == "plugin"]
    if not cores:
        return [[path] for path in names]
    sets = {core: [core] for core in cores}
    tests: list[Callable[[WheelName, WheelName], bool]] = [
        lambda name, core: _tags_fit(name, core) and _public(name) == _public(core),
        _tags_fit,
        lambda name, core: True,
    ]
    for path in [path for path in names if path not in sets]:
        choices = ([core for core in cores if fits(names[path], names[core])] for fits in tests)
        for core in next(filter(None, choices)):
            sets[core].append(path)
    return list(sets.values())


def _newest_builds(paths: Sequence[Path]) -> dict[Path, WheelName]:
    newest: dict[str, tuple[Path, WheelName]] = {}
    for path in paths:
        try:
            name = WheelName.parse(path.name)
        except BadWheelError:
            continue
        key = dataclasses.replace(name, build="").identity
        if _role(name) and (key not in newest or _build(name) > _build(newest[key][1])):
            newest[key] = path, name
    return dict(newest.values())


def _role(name: WheelName) -> str | None:
    project = project_of(name.project)
    return project.role if project else None


def _build(name: WheelName) -> int:
    return int(re.sub(r"\D.*", "", name.build) or -1)


def _public(name: WheelName) -> str:
    return Version(name.version).public


def _tags_fit(name: WheelName, core: WheelName) -> bool:
    return name.system in (core.system, "any") and name.abi in (core.abi, "none")
