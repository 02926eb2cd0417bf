"""Prove wheels: audit them, then install and run them. Prints each finding as it comes."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from packaging import tags

from build_support.base import console, environment
from build_support.base.errors import Error, UsageError
from build_support.base.paths import venv_python
from build_support.base.platforms import host_platform
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain import python as pythons
from build_support.verify.live import check_environment
from build_support.verify.sets import groups_of, sets_of
from build_support.verify.target import Environment, ProbeError
from build_support.verify.trial import require_suite, trial
from build_support.wheels.audit import audit_set, audit_wheel
from build_support.wheels.contents import InspectedWheel, inspect_wheel
from build_support.wheels.report import Finding, faults

_STATIC = Finding("skip", "live", "only the static checks were asked for")
_FAULTY = Finding("skip", "live", "the static checks failed")


def verify_set(
    wheels: Sequence[Path],
    *,
    python: Path,
    static: bool = False,
    partial: bool = False,
    env: Mapping[str, str] = {},
    jax_tests: Path | None = None,
) -> None:
    """Check what a build made, with that cell's interpreter. Raises `Error` on a fault."""

    def findings() -> Iterator[Finding]:
        inspected = [inspect_wheel(path) for path in wheels]
        found = [finding for wheel in inspected for finding in audit_wheel(wheel)]
        found += audit_set(inspected, partial=partial)
        yield from found
        if static or faults(found):
            yield _STATIC if static else _FAULTY
        elif any(wheel.project for wheel in inspected):
            yield from _uninstallable(inspected) or trial(inspected, python, env, jax_tests)

    _report(findings())


def verify_paths(
    paths: Sequence[Path], settings: Settings, *, static: bool, jax_tests: Path | None
) -> None:
    """A folder must hold whole sets; wheels that are named one by one need not be."""
    if jax_tests:
        require_suite(jax_tests)
    groups = groups_of(paths)

    def findings() -> Iterator[Finding]:
        for group, partial in groups:
            inspected = {path: inspect_wheel(path) for path in group}
            for wheel in inspected.values():
                yield from audit_wheel(wheel)
            for members in sets_of(group):
                wheels = [inspected[path] for path in members]
                found = audit_set(wheels, partial=partial)
                yield from found
                if static:
                    continue
                if faults(found) or any(wheel.faults for wheel in wheels):
                    yield _FAULTY
                else:
                    yield from _uninstallable(wheels) or _trial_here(wheels, settings, jax_tests)
        if static:
            yield _STATIC

    _report(findings())


def verify_installed(python: Path | None) -> None:
    """Run the live checks on an environment of the user's, and change nothing in it."""
    python = python or _active_python()
    console.say(f"Checking the environment of {python}")
    with tempfile.TemporaryDirectory(prefix="jax-wheels-") as scratch:
        target = Environment(python.absolute(), environment.merged(os.environ), Path(scratch))
        try:
            _report(check_environment(target, own_machine=True))
        except ProbeError as error:
            raise UsageError(
                f"{python} cannot say what it has installed: {error.cause}",
                "Name a Python 3.9 or newer with --python-path.",
            ) from error


def _active_python() -> Path:
    """The Python that the user would get by typing `python`. We may live in another one."""
    if (venv := os.environ.get("VIRTUAL_ENV")) and venv_python(Path(venv)).exists():
        return venv_python(Path(venv))
    if found := shutil.which("python") or shutil.which("python3"):
        return Path(found)
    raise UsageError("There is no Python on PATH.", "Name one with --python-path.")


def _uninstallable(wheels: Sequence[InspectedWheel]) -> list[Finding]:
    """Even a wheel that was built here may not install here, if its libstdc++ was too new."""
    here = {"any", *tags.platform_tags()}
    for wheel in wheels:
        if here.isdisjoint(wheel.name.platform.split(".")):
            detail = f"this machine cannot install {wheel.path.name}: see its platform tag"
            return [Finding("skip", "live", detail)]
    return []


def _trial_here(
    wheels: list[InspectedWheel], settings: Settings, suite: Path | None
) -> Iterator[Finding]:
    abis = [wheel.name.abi for wheel in wheels if wheel.name.abi.startswith("cp3")]
    abi = abis[0] if abis else next(tags.sys_tags()).abi
    needs = Needs(
        platform=host_platform(),
        python=f"3.{abi.removeprefix('cp3')}",
        python_headers=False,
        bazel="",
        provider="conda-forge",
        compiler=None,
    )
    yield from trial(wheels, pythons.find(needs, settings).ready().path, {}, suite)


def _report(findings: Iterable[Finding]) -> None:
    seen = []
    for finding in findings:
        console.result(str(finding))
        seen.append(finding)
    count = Counter(finding.status for finding in seen)
    console.result(f"{count['ok']} passed, {count['fail']} failed, {count['skip']} skipped")
    if names := faults(seen):
        raise Error(
            f"Verification failed: {', '.join(names)}.",
            "Each `fail:` line above says what is wrong; docs/verifying.md says what to do.",
        )
