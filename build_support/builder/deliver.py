"""Completes one cell's set, verifies it, and puts it in `out/<variant>/`."""

import os
import re
from contextlib import suppress
from pathlib import Path

from build_support.base import console
from build_support.base.errors import Error
from build_support.builder import collect
from build_support.builder.cell import CellWork
from build_support.builder.finished import Inventory, put
from build_support.builder.report import How
from build_support.plan.recipe import Recipe
from build_support.plan.steps import Step, plan_cells
from build_support.plan.wheelset import Wheel, roles
from build_support.source.resolve import fetch_source
from build_support.toolchain.tools import finders
from build_support.wheels.name import WheelName
from build_support.wheels.record import read_record

_HOW: dict[str, How] = {"build": "built", "reuse": "reused", "fetch": "fetched"}


def deliver(work: CellWork, inventory: Inventory) -> list[Path]:
    recipe = work.recipe
    # Planned afresh: an earlier cell may have failed, or another process finished a wheel.
    (plan,) = plan_cells([recipe], inventory)
    if plan.published:
        return []
    paths: dict[Wheel, Path] = {}
    for step in plan.steps:
        paths |= _carry_out(step, work, inventory)

    folder = recipe.settings.out / recipe.cell.variant
    # What lies there already was verified before it got there.
    if recipe.settings.jax_tests or any(path.parent != folder for path in paths.values()):
        with work.report.phase(f"verify {work.name}"):
            _verify(work, paths, inventory)
    delivered = {wheel: put(path, folder) for wheel, path in paths.items()}
    for step in plan.steps:
        for wheel in step.wheels:
            work.report.wheel(delivered[wheel], _HOW[step.action])
    _warn_of_other_sources(list(delivered.values()))
    _say_how_to_install(recipe, list(delivered.values()))
    return list(delivered.values())


def _carry_out(step: Step, work: CellWork, inventory: Inventory) -> dict[Wheel, Path]:
    if step.stock:
        (wheel,) = step.wheels
        return {wheel: step.stock.path or inventory.download(work.recipe, wheel)}
    done = work.build(step) if step.action == "build" else work.fetch(step)
    inventory.made |= {wheel.key: path for wheel, path in done.items()}
    return done


def _verify(work: CellWork, paths: dict[Wheel, Path], inventory: Inventory) -> None:
    from build_support.verify import verify_set
    from build_support.wheels.audit import audit
    from build_support.wheels.report import faults

    recipe, wheels = work.recipe, list(paths.values())
    partial = len(paths) < len(roles(recipe))
    if recipe.settings.jax_tests:
        fetch_source(recipe.source)
        work.session.copy_source(recipe)
    search_path = [*map(str, _dll_folders(recipe)), os.environ.get("PATH", "")]
    python = finders(recipe.needs(gpu=False), recipe.settings)["python"]().ready()
    try:
        verify_set(
            wheels,
            python=python.path,
            static=recipe.settings.verify == "static",
            partial=partial,
            env={"PATH": os.pathsep.join([*map(str, python.bin_dirs), *search_path])},
            jax_tests=work.workspace.source if recipe.settings.jax_tests else None,
        )
    except Error as error:
        if faults(audit(wheels, partial=partial)):
            new = [inventory.made.pop(w.key) for w in paths if w.key in inventory.made]
            raise collect.set_aside(new, error) from error
        # The cause may be the network or this machine, so the next run tries the same wheels.
        kept = "\n  ".join(["The wheels are kept; --force compiles them again:", *map(str, wheels)])
        raise Error(error.cause, f"{error.fix}\n{kept}".strip()) from error


def _warn_of_other_sources(wheels: list[Path]) -> None:
    """As after an edit, or a second nightly on one day. Those wheels do not go with these."""

    def source(wheel: Path) -> object:
        with suppress(Error):
            if record := read_record(wheel):
                return record.commits, re.findall(r"\.g\w{8}-", wheel.name)
        return None

    version = WheelName.parse(wheels[0].name).version.partition("+")[0]
    ours = [None, *map(source, wheels)]
    neighbours = sorted(set(wheels[0].parent.glob(f"*-{version}+*.whl")) - set(wheels))
    if others := [wheel.name for wheel in neighbours if source(wheel) not in ours]:
        console.warn(
            f"{wheels[0].parent} also holds wheels of this version from another state of the "
            f"source, such as {others[0]}. Build them again or delete them before you publish."
        )


def _dll_folders(recipe: Recipe) -> list[Path]:
    """Where Windows finds the libraries that the wheels were built against."""
    folders: list[Path] = []
    if os.name == "nt" and recipe.gpu:
        found = finders(recipe.needs(gpu=True), recipe.settings)
        for name in ("cuda", "cudnn"):
            with suppress(Error, KeyError):
                folders += found[name]().bin_dirs
    return list(dict.fromkeys(folders))


def _say_how_to_install(recipe: Recipe, wheels: list[Path]) -> None:
    from build_support.index.install import requirements

    # By path, so that pip cannot prefer another wheel in the folder. Quoted, or < would redirect.
    others = requirements(wheel.name for wheel in wheels)[len(wheels) :]
    words = " ".join(f'"{word}"' for word in (*wheels, *others))
    console.say(f"To install the wheels for {recipe.cell}:\n  pip install {words}")
    if folders := ";".join(map(str, _dll_folders(recipe))):
        console.say(
            "Then put the toolkit's DLLs on PATH. In PowerShell, or in cmd.exe:\n"
            f"  $env:PATH = '{folders.replace(chr(39), chr(39) * 2)};' + $env:PATH\n"
            f'  set "PATH={folders};%PATH%"'
        )
