"""The static check of a wheel set: each wheel by itself, then how they fit together."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from build_support.releases.packages import Project
from build_support.wheels.contents import Wheel, examine
from build_support.wheels.fault import Fault
from build_support.wheels.levels import true_platform_tag
from build_support.wheels.name import canonical
from build_support.wheels.report import Finding, Status, failed

__all__ = ["audit", "audit_set", "audit_wheel", "true_platform_tag"]


def audit(wheels: Sequence[Path], *, partial: bool = False) -> list[Finding]:
    """Check one set. If it is `partial`, a member that is missing is no fault."""
    examined = [examine(path) for path in wheels]
    each = [finding for wheel in examined for finding in audit_wheel(wheel)]
    return [*each, *audit_set(examined, partial=partial)]


def audit_wheel(wheel: Wheel) -> list[Finding]:
    name = wheel.path.name
    if wheel.faults:
        return [failed(fault, name) for fault in wheel.faults]
    if not wheel.project:
        return [
            Finding("ok", "archive", name),
            Finding("skip", "contents", f"{name} is not one of JAX's projects"),
        ]
    facts = ["archive", "RECORD", "names", "contents"]
    facts += ["architecture", "links", "platform tag"] if wheel.binaries else []
    facts += [f"GPU code for {' '.join(wheel.gpu_targets)}"] if wheel.gpu_targets else []
    found = [Finding("ok", "wheel", f"{name}: {', '.join(facts)}")]
    if needs := wheel.cuda_needs:
        found.append(Finding("note", "links", f"{name} loads only with {', '.join(needs)}"))
    return found


def audit_set(wheels: Sequence[Wheel], *, partial: bool = False) -> list[Finding]:
    named = [w for w in wheels if w.project and "bad-name" not in (f.name for f in w.faults)]
    members = {wheel.project: wheel for wheel in named if wheel.project}
    if not members:
        return []
    faults = [*_mixtures(named), *_pins(members), *_cuda_label(members)]
    found = [failed(fault) for fault in faults]
    if absent := [project.name for project in missing_from(list(members))]:
        status: Status = "note" if partial else "fail"
        found.append(Finding(status, "incomplete-set", f"it has no {' and no '.join(absent)}"))
    if len(members) > 1 and not found and all(w.requires is not None for w in named):
        found.append(Finding("ok", "set", "versions, tags and pins agree"))
    return found


def missing_from(projects: Sequence[Project]) -> list[Project]:
    wanted = {Project(project.package, "jaxlib") for project in projects}
    for project in projects:
        if project.cuda_major:
            wanted |= {project._replace(role="plugin"), project._replace(role="pjrt")}
    return sorted(wanted - set(projects), key=lambda project: project.name)


def requirements(wheel: Wheel) -> Iterator[Requirement]:
    """Those that hold without an extra."""
    for line in wheel.requires or ():
        if "extra" not in line.partition(";")[2]:
            try:
                yield Requirement(line)
            except InvalidRequirement:
                continue


def _mixtures(wheels: Sequence[Wheel]) -> Iterator[Fault]:
    # jax has a version of its own, and says through its pins what it accepts.
    compiled = [(w, w.project) for w in wheels if w.project and w.project.role != "jax"]
    cuda = [(wheel, project) for wheel, project in compiled if project.cuda_major]
    built = [(w, w.record) for w, _ in compiled if w.record and w.record.origin == "compiled"]
    aspects: dict[str, list[tuple[Wheel, str | None]]] = {
        "packages": [(w, project.package) for w, project in compiled],
        "versions": [(w, w.version.public) for w, _ in compiled],
        "platforms": [(w, w.name.system) for w, _ in compiled],
        "Pythons": [(w, w.name.abi) for w, _ in compiled if w.name.abi != "none"],
        "CUDA majors": [(w, project.cuda_major) for w, project in cuda],
        "labels": [(w, w.version.local or "none") for w, _ in cuda],
        "JAX commits": [(w, record.commits.get("jax")) for w, record in built],
        "XLA commits": [(w, record.commits.get("xla")) for w, record in built],
    }
    for aspect, values in aspects.items():
        if len({value for _, value in values if value}) > 1:
            each = ", ".join(f"{wheel.name.project} {value}" for wheel, value in values if value)
            yield Fault("mixed-set", f"the {aspect} differ: {each}")
    for project in dict.fromkeys(wheel.project for wheel in wheels):
        twins = [wheel.path.name for wheel in wheels if wheel.project == project]
        if len(twins) > 1:
            yield Fault("mixed-set", f"only one can be installed of {', '.join(twins)}")


def _pins(members: dict[Project, Wheel]) -> Iterator[Fault]:
    by_name = {canonical(project.name): wheel for project, wheel in members.items()}
    for project, wheel in members.items():
        wanted = {canonical(requirement.name): requirement for requirement in requirements(wheel)}
        for name in sorted(wanted.keys() & by_name.keys()):
            if not wanted[name].specifier.contains(by_name[name].version, prereleases=True):
                has = by_name[name].version
                yield Fault("mixed-set", f"{project.name} needs {wanted[name]}; the set has {has}")
        if project.role == "plugin" and wheel.requires is not None:
            # `==1.0` accepts 1.0 with any label, and so the PJRT of another CUDA.
            pjrt = canonical(project._replace(role="pjrt").name)
            if pjrt not in wanted or str(wanted[pjrt].specifier) != f"=={wheel.version}":
                yield Fault("wrong-pin", f"{project.name} must need {pjrt}=={wheel.version}")


def _cuda_label(members: dict[Project, Wheel]) -> Iterator[Fault]:
    """jax's extras take a jaxlib with such a label for the whole of CUDA support."""
    if any(project.cuda_major for project in members):
        return
    for wheel in members.values():
        promised = re.match(r"cuda\d+\.cudnn", wheel.version.local or "")
        if promised and wheel.binaries and not wheel.gpu_targets:
            detail = f"{wheel.path.name}: its label says CUDA, but no library holds a CUDA kernel"
            yield Fault("no-gpu-code", detail)
