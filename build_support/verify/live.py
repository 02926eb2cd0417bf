"""The checks that run what is installed in an environment."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from build_support.base import process
from build_support.base.versions import numbers
from build_support.releases.jax import nearest
from build_support.releases.packages import Project, package_named, release_of
from build_support.verify.gpu import check_gpu
from build_support.verify.target import Environment, InstalledProject, ProbeError, last_words
from build_support.wheels.audit import missing_from
from build_support.wheels.report import Finding, Status, some
from build_support.wheels.systems import systems

_STATUSES: dict[str, Status] = {"ok": "ok", "skip": "skip", "fail": "fail"}


def check_environment(target: Environment, *, own_machine: bool) -> Iterator[Finding]:
    """`own_machine`: the user asks why JAX does not work here, not whether wheels are sound."""
    projects = target.projects
    if not projects:
        yield Finding("fail", "incomplete-set", f"{target.python} has neither jax nor jaxlib")
        return
    yield from _members(projects, own_machine)
    yield _pip_check(target, own_machine)
    for core in sorted(project for project in projects if project.role == "jaxlib"):
        if package_named(core.package).smoke_test == "jax":
            yield from _jax(target, core, own_machine)
        else:
            yield from _run_main(target, core)


def _members(projects: dict[Project, InstalledProject], own_machine: bool) -> Iterator[Finding]:
    if own_machine and (absent := [project.name for project in missing_from(list(projects))]):
        yield Finding("fail", "incomplete-set", f"not installed: {', '.join(absent)}")
    for package in {project.package for project in projects}:
        # Not jax: an editable one has the version of the day on which it was installed.
        compiled = {p: i for p, i in projects.items() if p.package == package and p.role != "jax"}
        if len({release_of(installed.version) for installed in compiled.values()}) > 1:
            each = ", ".join(f"{p.name} {installed.version}" for p, installed in compiled.items())
            yield Finding("fail", "mixed-set", f"the versions differ: {each}")
    for project, installed in projects.items():
        if gone := [str(path) for path in installed.libraries if not path.exists()]:
            yield Finding(
                "fail", "missing-library", f"{some(gone)} is gone: reinstall {project.name}"
            )


def _pip_check(target: Environment, own_machine: bool) -> Finding:
    if "pip" in target.packages:
        output = target.run("-m", "pip", "--disable-pip-version-check", "check")
    elif uv := shutil.which("uv"):
        command: process.Command = [uv, "pip", "check", "--python", target.python]
        output = process.capture(command, env=target.env, cwd=target.scratch)
    else:
        return Finding("skip", "pip-check", "there is neither pip nor uv")
    complaints = (output.stdout + output.stderr).strip().splitlines() if output.code else []
    if own_machine:  # Quarrels between the user's other packages are not ours to report.
        ours = tuple(canonicalize_name(project.package) for project in target.projects)
        complaints = [c for c in complaints if c.removeprefix("The package `").startswith(ours)]
    if complaints:
        return Finding("fail", "pip-check", "\n".join(complaints))
    return Finding("ok", "pip-check", "the set's requirements are met")


def _run_main(target: Environment, core: Project) -> Iterator[Finding]:
    output = target.run("-m", core.name)
    lines = re.findall(r"(?m)^(ok|skip|fail): ([^:\r\n]+)(?:: )?([^\r\n]*)", output.stdout)
    yield from (Finding(_STATUSES[status], name, detail) for status, name, detail in lines)
    if not lines or (output.code and all(status != "fail" for status, _, _ in lines)):
        yield Finding("fail", core.package, last_words(output))


def _jax(target: Environment, core: Project, own_machine: bool) -> Iterator[Finding]:
    jaxlib = target.projects[core].version
    try:
        yield Finding("ok", "cpu", target.ask("compute", "cpu"))
    except ProbeError as error:
        hints = [*_past_ceilings(target, jaxlib), *_unloadable(target, core)]
        excused = not own_machine and _awaits_cuda(target, core)
        yield Finding("skip" if excused else "fail", "cpu", "\n".join([*hints, error.cause]))
        yield Finding("skip", "gpu", "JAX does not run on the CPU")
        return
    for project in sorted(
        (p for p in target.projects if p.role in ("plugin", "pjrt")), reverse=True
    ):
        yield _load(target, project, own_machine)
    yield check_gpu(target, jaxlib, own_machine=own_machine)


def _load(target: Environment, project: Project, own_machine: bool) -> Finding:
    installed = target.projects[project]
    try:
        if project.role == "plugin":
            stems = [p.stem for p in installed.libraries if p.stem.startswith(("_", "cuda_"))]
            detail = target.ask("extensions", *(f"{project.name}.{stem}" for stem in stems))
        elif installed.plugins and (library := _pjrt_library(installed)):
            detail = target.ask("pjrt", library, installed.plugins[0])
        else:
            raise ProbeError("it lacks its library, or the entry point by which JAX finds it")
    except ProbeError as error:
        excused = not own_machine and _awaits_cuda(target, project)
        detail = "\n".join([*_unloadable(target, project), error.cause])
        return Finding("skip" if excused else "fail", project.role, detail)
    return Finding("ok", project.role, detail)


def _pjrt_library(installed: InstalledProject) -> Path | None:
    return next((path for path in installed.libraries if path.stem.endswith("_plugin")), None)


def _lacking(target: Environment, project: Project) -> list[str]:
    """Libraries that the project links to and that do not load. Windows never names them."""
    paths = target.projects[project].libraries
    own = {path.name.lower() for path in paths}
    needs = {need for p in paths if p in target.binaries for need in target.binaries[p].needs}
    outside = sorted(need for need in needs if Path(need).name.lower() not in own)
    return list(target.ask("unloadable", *outside))


def _unloadable(target: Environment, project: Project) -> Iterator[str]:
    for name in _lacking(target, project):
        redistributable = re.match(r"(?i)msvcp|vcruntime|vcomp|concrt", name)
        advice = ": install the Microsoft Visual C++ Redistributable" if redistributable else ""
        yield f"{project.name} needs {name}, which does not load{advice}"


def _awaits_cuda(target: Environment, project: Project) -> bool:
    """True if all that keeps it from loading is a machine without NVIDIA's driver or toolkit."""
    lacking = _lacking(target, project)
    return bool(lacking) and all(map(systems().backends["cuda"].supplies, lacking))


def _past_ceilings(target: Environment, jaxlib: str) -> Iterator[str]:
    release = nearest(jaxlib)
    for name, ceiling in release.ceilings.items() if release else ():
        found = target.packages.get(canonicalize_name(name))
        if found and numbers(found.version) >= numbers(ceiling):
            fix = f'pip install "{name}<{ceiling}"'
            yield f"{name} {found.version} is too new for jaxlib {jaxlib}: {fix}"
