"""Compute on the GPU, or say what this machine lacks for that."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator

import msgspec

from build_support.releases.jax import nearest
from build_support.verify.target import Environment, ProbeError
from build_support.wheels.report import Finding
from build_support.wheels.systems import systems


class Driver(msgspec.Struct, frozen=True):
    problem: str = ""
    cuda_major: int = 0
    capability: int = 0  # 86 for sm_86.


def driver_of(target: Environment) -> Driver:
    try:
        return msgspec.convert(target.ask("driver"), Driver)
    except ProbeError as error:
        return Driver(problem=f"the NVIDIA driver does not answer: {error.cause}")


def check_gpu(target: Environment, jaxlib: str, *, own_machine: bool) -> Finding:
    """What the machine lacks fails the check only if it is the user's `own_machine`."""
    major = _cuda_major(target, jaxlib)
    if not major:
        return Finding("skip", "gpu", "there is no CUDA wheel")
    driver = driver_of(target)
    if driver.problem:
        return Finding("skip", "gpu", "\n".join([driver.problem, *_lacks(target, major, jaxlib)]))
    try:
        return Finding("ok", "gpu", target.ask("compute", "cuda"))
    except ProbeError as error:
        obstacles = [*_misfits(target, major, driver), *_lacks(target, major, jaxlib)]
        detail = "\n".join([*obstacles, error.cause])
        return Finding("skip" if obstacles and not own_machine else "fail", "gpu", detail)


def runs_on(capability: int, gpu_targets: Iterable[str]) -> bool:
    """Machine code serves later GPUs of its own generation, and PTX all later ones."""
    for target in gpu_targets:
        kind, _, number = target.partition("_")
        built = int(number)
        if built <= capability and (kind == "compute" or built // 10 == capability // 10):
            return True
    return False


def runtime_libraries(major: str, jaxlib: str, windows: bool = os.name == "nt") -> list[str]:
    versions = dict(systems().cuda_runtime.get(major, {}))
    release = nearest(jaxlib)
    if cudnn := re.search(r"cudnn(\d)", jaxlib):
        versions["cudnn"] = cudnn[1]
    elif release and major in release.cudnn:
        versions["cudnn"] = release.cudnn[major].partition(".")[0]
    if windows:
        return [f"{name}64_{number.replace('.', '')}.dll" for name, number in versions.items()]
    return [f"lib{name}.so.{number}" for name, number in versions.items()]


def _cuda_major(target: Environment, jaxlib: str) -> str | None:
    named = {project.cuda_major for project in target.projects if project.cuda_major}
    if named := named or set(re.findall(r"\+cuda(\d\d)\.cudnn", jaxlib)):
        return max(named)
    release = nearest(jaxlib)
    if not release or not any(binary.gpu_targets for binary in target.binaries.values()):
        return None
    # A wheel that was only renamed loses its label when installed: take the CUDA that is here.
    return min(
        sorted(release.cudnn, reverse=True),
        key=lambda major: len(target.ask("unloadable", *runtime_libraries(major, jaxlib))),
    )


def _misfits(target: Environment, major: str, driver: Driver) -> Iterator[str]:
    if driver.cuda_major < int(major):
        yield f"the driver serves CUDA {driver.cuda_major}, and the wheels need {major}: update it"
    built = sorted({name for binary in target.binaries.values() for name in binary.gpu_targets})
    if built and not runs_on(driver.capability, built):
        yield f"this GPU is sm_{driver.capability}, and the wheels are for {' '.join(built)}"


def _lacks(target: Environment, major: str, jaxlib: str) -> Iterator[str]:
    if lacking := target.ask("unloadable", *runtime_libraries(major, jaxlib)):
        variable = "PATH" if os.name == "nt" else "LD_LIBRARY_PATH"
        yield f"not found: {', '.join(lacking)}; put CUDA {major} and its cuDNN on {variable}"
    roots = [target.env.get(name) for name in ("CUDA_ROOT", "CUDA_PATH")]
    folders = [f"{root}/bin" for root in (*roots, "/usr/local/cuda") if root]
    search = os.pathsep.join([target.env.get("PATH", ""), *folders])
    from_wheel = any(name.startswith("nvidia-cuda-nvcc") for name in target.packages)
    if not from_wheel and not shutil.which("ptxas", path=search):
        yield f"not found: ptxas; put the bin folder of CUDA {major} on PATH"
