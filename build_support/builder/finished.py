"""The wheels that are already finished: here, or in the index."""

import functools
from collections.abc import Iterator
from pathlib import Path

from build_support.base import console, files
from build_support.base.errors import Error
from build_support.base.paths import home
from build_support.base.platforms import host_platform
from build_support.base.versions import is_within
from build_support.config.settings import Settings
from build_support.plan.recipe import Recipe
from build_support.plan.steps import Stock
from build_support.plan.wheelset import Wheel, record_for
from build_support.wheels.name import WheelName
from build_support.wheels.record import Record, read_record, sidecar, write_sidecar

_INPUTS = {
    "commits": "the source",
    "patches": "a patch",
    "flags": "a flag",
    "gpu_targets": "the GPU targets",
}


def shelf(wheel: Wheel) -> Path:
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


class Inventory:
    def __init__(self, settings: Settings, *, online: bool) -> None:
        self._settings = settings
        self._online = online
        self.made: dict[str, Path] = {}  # In this run, by key.

    def __call__(self, recipe: Recipe, wheel: Wheel) -> Stock:
        settings = self._settings
        if wheel.key in self.made:
            return Stock("an earlier cell made it", self.made[wheel.key])
        if settings.force:
            return Stock("--force")
        if settings.skip_published and (place := self.published_in(recipe, wheel)):
            return Stock("the index has it", published=place[0])
        reason = "not built yet"
        folders = [settings.out / recipe.cell.variant, shelf(wheel), *settings.out.glob("*/")]
        for folder in dict.fromkeys([*folders, *home().glob("wheels/*/")]):
            for path in namesakes(folder, wheel.name):
                if (record := _record(path)) is None:
                    continue
                if record.key != wheel.key:
                    reason = _difference(record, record_for(recipe, wheel, {}))
                elif changed := _changed_tool(recipe, wheel, record):
                    reason = changed
                else:
                    return Stock(f"finished in {folder}", path)
        return Stock(reason)

    def published_in(self, recipe: Recipe, wheel: Wheel) -> tuple[str, str] | None:
        """The variant and file name under which the index has this very wheel."""
        places = [place for place, key in self._namesakes(wheel).items() if key == wheel.key]
        return min(places, key=lambda place: place[0] != recipe.cell.variant, default=None)

    def download(self, recipe: Recipe, wheel: Wheel) -> Path:
        """A published wheel, to complete a set of which others are new."""
        from build_support.index.target import open_store

        place = self.published_in(recipe, wheel)
        assert place
        with open_store(self._settings.index).fetched("/".join(place)) as fetched:
            path = put(fetched.file, shelf(wheel))
        if wheel.official:
            write_sidecar(path, record_for(recipe, wheel, {}))
        return path

    def conflicts(self, wheel: Wheel) -> bool:
        """The index has another wheel of this name, so this one could never be published."""
        return not wheel.official and any(k != wheel.key for k in self._namesakes(wheel).values())

    def _namesakes(self, wheel: Wheel) -> dict[tuple[str, str], str | None]:
        prefix = f"{wheel.name.project}-{wheel.name.version}-"
        return {
            (variant, name): key
            for (variant, name), key in self._published.items()
            if name.startswith(prefix) and WheelName.parse(name).identity == wheel.name.identity
        }

    @functools.cached_property
    def _published(self) -> dict[tuple[str, str], str | None]:
        from build_support.index.lookup import published

        try:
            return published(self._settings.index, online=self._online) or {}
        except Error as error:
            if self._settings.skip_published:
                raise
            console.warn(f"Cannot tell what the index already has: {error.cause}")
            return {}


def _record(path: Path) -> Record | None:
    try:
        return read_record(path)
    except Error:
        return None  # Damaged, so it is built again.


def _difference(old: Record, new: Record) -> str:
    changed = [said for key, said in _INPUTS.items() if getattr(old, key) != getattr(new, key)]
    return f"{' and '.join(changed) or 'an input'} changed since it was built"


def _changed_tool(recipe: Recipe, wheel: Wheel, record: Record) -> str | None:
    if recipe.cell.platform != host_platform() or not record.toolchain:
        return None
    from build_support.toolchain import tools

    needs = recipe.needs(gpu=wheel.gpu)
    for name, find in tools.finders(needs, recipe.settings).items():
        if (used := record.toolchain.get(name)) is None:
            continue
        try:
            now = find().version
        except Error:
            continue  # Without the tool nothing could be built, so the wheel stands.
        # A tool that is still to be installed has only the first parts of its version.
        if is_within(used, now):
            continue
        # Each CUDA may need another compiler, and any of them makes a jaxlib for all.
        shared = name == "compiler" and not wheel.gpu
        if not (shared and used in tools.installed_compilers(needs, recipe.settings)):
            return f"it was built with {name} {used}, and this machine has {now}"
    return None
