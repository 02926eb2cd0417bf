"""Prove wheels: audit them, then install and run them. Prints each finding as it comes."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from packaging import tags

from build_support.base import console, environment
from build_support.base.errors import Error, UsageError
from build_support.base.platforms import host_platform
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain import python as pythons
from build_support.verify.live import check_environment
from build_support.verify.paths import groups_of
from build_support.verify.target import ProbeError, Target
from build_support.verify.trial import require_suite, trial
from build_support.wheels.audit import audit_set, audit_wheel
from build_support.wheels.contents import Wheel, examine
from build_support.wheels.report import Finding, faults, summary
from build_support.wheels.sets import sets_of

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
        examined = [examine(path) for path in wheels]
        found = [finding for wheel in examined for finding in audit_wheel(wheel)]
        found += audit_set(examined, partial=partial)
        yield from found
        if static or faults(found):
            yield _STATIC if static else _FAULTY
        elif any(wheel.project for wheel in examined):
            yield from _foreign(examined) or trial(examined, python, env, jax_tests)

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
            examined = {path: examine(path) for path in group}
            for wheel in examined.values():
                yield from audit_wheel(wheel)
            for members in sets_of(group):
                wheels = [examined[path] for path in members]
                yield from (found := audit_set(wheels, partial=partial))
                if faults(found) or any(wheel.faults for wheel in wheels):
                    yield from [] if static else [_FAULTY]
                elif not static:
                    yield from _trial_here(wheels, settings, jax_tests)
        if static:
            yield _STATIC

    _report(findings())


def verify_installed(python: Path) -> None:
    """Run the live checks on an environment of the user's, and change nothing in it."""
    console.say(f"Checking the environment of {python}")
    with tempfile.TemporaryDirectory(prefix="jax-wheels-") as scratch:
        target = Target(python.absolute(), environment.merged(os.environ), Path(scratch))
        try:
            _report(check_environment(target, own_machine=True))
        except ProbeError as error:
            raise UsageError(
                f"{python} cannot say what it has installed: {error.cause}",
                "Name a Python 3.9 or newer with --python-path.",
            ) from error


def _foreign(wheels: Sequence[Wheel]) -> list[Finding]:
    """Even a wheel built here may be: a new libstdc++ raises its level above this glibc's."""
    here = {"any", *tags.platform_tags()}
    for wheel in wheels:
        if here.isdisjoint(wheel.name.platform.split(".")):
            detail = f"this machine cannot install {wheel.path.name}: see its platform tag"
            return [Finding("skip", "live", detail)]
    return []


def _trial_here(wheels: list[Wheel], settings: Settings, suite: Path | None) -> Iterator[Finding]:
    if skipped := _foreign(wheels):
        yield from skipped
        return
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
    console.result(summary(seen))
    if names := faults(seen):
        raise Error(
            f"Verification failed: {', '.join(names)}.",
            "Each `fail:` line above says what is wrong; docs/verifying.md says what to do.",
        )
