"""The finished wheels on this machine, and whether one of them can be used again."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from build_support.base import files
from build_support.base.errors import Error
from build_support.base.paths import home
from build_support.base.platforms import host_platform
from build_support.base.versions import is_within
from build_support.plan.spec import BuildSpec
from build_support.plan.steps import Reuse
from build_support.plan.wheelset import PlannedWheel, record_for
from build_support.toolchain.tools import SHAPING, Toolchain
from build_support.wheels.name import WheelName
from build_support.wheels.record import Record, read_record, sidecar

_INPUTS = {
    "commits": "the source",
    "patches": "a patch",
    "flags": "a flag",
    "gpu_targets": "the GPU targets",
}


def folder_for(wheel: PlannedWheel) -> Path:
    """Where a wheel is kept once it is finished."""
    return home() / "wheels" / wheel.key[:16]


def namesakes(folder: Path, name: WheelName) -> Iterator[Path]:
    for path in sorted(folder.glob(f"{name.project}-*.whl")):
        try:
            if WheelName.parse(path.name).identity == name.identity:
                yield path
        except Error:
            continue


def put(wheel: Path, folder: Path) -> Path:
    """Copy a wheel into a folder, in place of the one that has its name."""
    target = folder / wheel.name
    if wheel != target:
        others = set(namesakes(folder, WheelName.parse(wheel.name))) - {target}
        if sidecar(wheel).exists():
            files.copy_atomically(sidecar(wheel), sidecar(target))
        files.copy_atomically(wheel, target)
        for other in others:  # They differ in the manylinux level.
            files.remove(other)
    return target


def find(
    spec: BuildSpec, wheel: PlannedWheel, folders: Iterable[Path], tools: Toolchain
) -> Reuse | str:
    """The first of its namesakes that is this very wheel, or else why none is."""
    reason = "not built yet"
    for path in (path for folder in folders for path in namesakes(folder, wheel.name)):
        if (record := _record(path)) is None:
            continue
        if record.key != wheel.key:
            reason = _difference(record, record_for(spec, wheel, {}))
        elif changed := _changed_tool(wheel, record, tools):
            reason = changed
        else:
            return Reuse((wheel,), f"finished in {path.parent}", path)
    return reason


def _record(path: Path) -> Record | None:
    try:
        return read_record(path)
    except Error:
        return None  # Damaged, so it is built again.


def _difference(old: Record, new: Record) -> str:
    changed = [said for key, said in _INPUTS.items() if getattr(old, key) != getattr(new, key)]
    return f"{' and '.join(changed) or 'an input'} changed since it was built"


def _changed_tool(wheel: PlannedWheel, record: Record, tools: Toolchain) -> str | None:
    if not record.toolchain or tools.needs.platform != host_platform():
        return None
    for name in SHAPING:
        used = record.toolchain.get(name)
        # Without the tool nothing could be built, so the wheel stands. A tool that is still to be
        # installed has only the first parts of its version.
        if not used or not (now := tools.usable(name)) or is_within(used, now.version):
            continue
        # Each CUDA may need another compiler, and any of them makes a jaxlib for all.
        if name != "compiler" or wheel.gpu or used not in tools.installed_compilers():
            return f"it was built with {name} {used}, and this machine has {now.version}"
    return None
