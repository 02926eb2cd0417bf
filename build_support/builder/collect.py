"""From what a build command left behind to finished wheels."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from build_support.base import console, files
from build_support.base.errors import Error
from build_support.base.paths import home
from build_support.builder.finished import put, shelf
from build_support.plan.recipe import Recipe
from build_support.plan.wheelset import Wheel, record_for, wheel_for
from build_support.releases.packages import Role
from build_support.wheels.name import WheelName, canonical


def expected_wheels(recipe: Recipe, made: Sequence[Role], folder: Path) -> dict[Role, Path]:
    """build.py can exit 0 with no wheel, or with one from an earlier build."""
    present = {path: WheelName.parse(path.name) for path in sorted(folder.glob("*.whl"))}
    planned = {role: wheel_for(recipe, role) for role in made}
    found = {
        role: path
        for role, wheel in planned.items()
        for path, name in present.items()
        if _is_unlabelled(name, wheel, recipe)
    }
    extra = [path for path in present if path not in found.values()]
    projects = {canonical(wheel.name.project) for wheel in planned.values()}
    # Era F copies by a pattern that also takes other Pythons' and versions' wheels.
    stale = recipe.release.era == "F" and {canonical(present[p].project) for p in extra} <= projects
    missing = [wheel.name for role, wheel in planned.items() if role not in found]
    if missing or (extra and not stale):
        lines = [
            "The build command reported success, but did not make exactly the planned wheels.",
            *(f"  missing: {n.project} {n.version.split('+')[0]} {n.tags[0]}" for n in missing),
            *(f"  unexpected: {path.name}" for path in extra),
        ]
        raise Error(
            "\n".join(lines), "See whether the source or an rc file sets names or versions."
        )
    for path in extra:
        console.warn(f"Ignoring {path.name}, which is left from another build.")
    return found


def _is_unlabelled(name: WheelName, wheel: Wheel, recipe: Recipe) -> bool:
    def place(one: WheelName) -> tuple[str, ...]:
        return canonical(one.project), one.python, one.abi, one.system

    version = Version(name.version)
    # Before era F, each wheel of a nightly takes the date on which it is packaged.
    dated_itself = recipe.nightly and (recipe.release.era != "F" or wheel.role == "jax")
    wanted = recipe.source.version if dated_itself else wheel.public_version
    return place(name) == place(wheel.name) and wanted == (
        version.base_version if dated_itself else version.public
    )


def finish(recipe: Recipe, wheel: Wheel, raw: Path, toolchain: Mapping[str, str]) -> Path:
    """Label a wheel, give it its record, and shelve it."""
    from build_support.wheels.audit import true_platform_tag
    from build_support.wheels.relabel import relabel

    # Upstream's ranges end at the last release, so our jax must name its own companions.
    companions = ["jaxlib", *(f"jax-cuda{major}-plugin" for major in recipe.release.cudnn)]
    pins = dict.fromkeys(companions, wheel.public_version) if wheel.role == "jax" else {}
    with tempfile.TemporaryDirectory(dir=raw.parent) as scratch:
        labelled = relabel(
            raw,
            Path(scratch),
            label=wheel.label,
            version=wheel.public_version,
            build_tag=recipe.settings.build_tag,
            platform_tag=true_platform_tag(raw),
            record=record_for(recipe, wheel, toolchain),
            ceilings=recipe.release.ceilings if recipe.profile.package == "jax" else {},
            pins=pins,
        )
        return put(labelled, shelf(wheel))


def set_aside(wheels: Sequence[Path], error: Error) -> Error:
    """Keep wheels that failed, out of reach of reuse: they may be hours of compiling."""
    folder = home() / "failed"
    for wheel in wheels:
        files.copy_atomically(wheel, folder / wheel.name)
        files.remove(wheel)
    kept = f"The wheels are kept in {folder}." if wheels else ""
    return type(error)(error.cause, f"{error.fix}\n{kept}".strip())
