"""How a release's `build/build.py` is asked for some wheels."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from build_support.base.errors import UsageError
from build_support.base.platforms import MACOS, WINDOWS
from build_support.base.text import suggest
from build_support.plan.rc_syntax import Line
from build_support.plan.spec import BuildSpec, CudaSpec
from build_support.plan.wheelset import holds_cuda
from build_support.releases.packages import Role

_COMPILED: dict[Role, str] = {  # With their names in build.py's --wheels.
    "jaxlib": "jaxlib",
    "plugin": "jax-cuda-plugin",
    "pjrt": "jax-cuda-pjrt",
}


@dataclass(frozen=True, kw_only=True)
class Places:
    """Paths with forward slashes, which every release takes on every system."""

    python: str
    bazel: str
    bazelrc: str
    output: str
    compiler: str = ""
    cuda: str = ""
    cudnn: str = ""
    repositories: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """One run of a build command, in the top folder of the source."""

    program: tuple[str, ...]
    args: tuple[str, ...]
    env: Mapping[str, str]
    bazelrc: tuple[Line, ...] = ()
    makes: tuple[Role, ...]  # May be more than was wanted: old releases cannot make every subset.

    @property
    def argv(self) -> list[str]:
        return [*self.program, *self.args]


def invocation(spec: BuildSpec, wanted: Collection[Role], places: Places) -> Invocation:
    if "jax" in wanted:
        pip = ("-m", "pip", "wheel", "--no-deps", f"--wheel-dir={places.output}", ".")
        env = {"JAX_NIGHTLY" if spec.date else "JAX_RELEASE": "1"}
        return Invocation(program=(places.python, *pip), args=(), env=env, makes=("jax",))
    cuda = spec.cuda if any(holds_cuda(spec, role) for role in wanted) else None
    makes = _makes(spec, wanted)
    if spec.compile.command:
        program, args = _own_command(spec, makes, places), []
    else:
        program = (places.python, "build/build.py")
        wheel_args = _subcommand_args if spec.release.subcommands else _flat_args
        args = [
            *wheel_args(spec, makes, cuda, places),
            *_compiler_args(spec, places),
            f"--target_cpu_features={spec.compile.cpu_features}",
            f"--bazel_path={places.bazel}",
            # Other paths go in this file: build.py hands its arguments to a shell, or writes
            # them into an rc file, without quoting them.
            f"--bazel_startup_options=--bazelrc={places.bazelrc}",
            f"--output_path={places.output}",
        ]
    options = [f"--override_repository={name}={path}" for name, path in places.repositories.items()]
    if cuda and spec.release.hermetic_cuda:
        local = {"LOCAL_CUDA_PATH": places.cuda, "LOCAL_CUDNN_PATH": places.cudnn}
        options += [f"--repo_env={name}={path}" for name, path in local.items() if path]
    return Invocation(
        program=program,
        args=tuple(args),
        env={"JAXLIB_NIGHTLY" if spec.date else "JAXLIB_RELEASE": "1", **spec.compile.env},
        bazelrc=tuple(("build", option) for option in options),
        makes=makes,
    )


def _makes(spec: BuildSpec, wanted: Collection[Role]) -> tuple[Role, ...]:
    release, command = spec.release, spec.compile.command
    if not spec.cuda or spec.monolithic:
        return ("jaxlib",)
    if command:
        makes_all = not any("{wheels}" in word for word in command)
    elif release.subcommands or set(wanted) == {"jaxlib"}:
        makes_all = False
    else:
        # Only --build_gpu_plugin keeps the CUDA code out of jaxlib, and it makes all three. A CPU
        # build for jaxlib would compile XLA a second time, in another configuration.
        makes_all = "jaxlib" in wanted or not release.wheel_options
    return tuple(role for role in _COMPILED if makes_all or role in wanted)


def _flat_args(
    spec: BuildSpec, makes: tuple[Role, ...], cuda: CudaSpec | None, places: Places
) -> list[str]:
    release = spec.release
    if release.hermetic_python:
        args = [f"--python_version={spec.cell.python}"]
    else:
        args = [f"--python_bin_path={places.python}"]
    if not cuda:
        return args
    args += ["--enable_cuda", *_cuda_args(cuda)]
    if not release.hermetic_cuda:
        args.append(f"--cuda_path={places.cuda}")
        args += [f"--cudnn_path={places.cudnn}"] if cuda.cudnn else []
    if spec.monolithic:
        return args
    args.append(f"--gpu_plugin_cuda_version={spec.cell.cuda_major}")
    if "jaxlib" in makes:
        return [*args, "--build_gpu_plugin"]
    # --build_gpu_plugin would add this config; without it Bazel's cache would not apply.
    same_config = [] if release.hermetic_cuda else ["--bazel_options=--config=cuda_plugin"]
    return [*args, *(release.wheel_options[role] for role in makes), *same_config]


def _subcommand_args(
    spec: BuildSpec, makes: tuple[Role, ...], cuda: CudaSpec | None, places: Places
) -> list[str]:
    args = [
        "build",
        f"--wheels={','.join(_COMPILED[role] for role in makes)}",
        f"--python_version={spec.cell.python.replace('t', '-ft')}",
        *(_cuda_args(cuda) if cuda else []),
    ]
    if xla := places.repositories.get("xla"):
        args.append(f"--local_xla_path={xla}")  # Unlike our own override, it covers bzlmod too.
    options = []
    if spec.release.wheel_rule:
        # build.py picks the wheels to copy by these, and sees them only here.
        options.append(f"--repo_env=ML_WHEEL_TYPE={'nightly' if spec.date else 'release'}")
        options += [f"--repo_env=ML_WHEEL_BUILD_DATE={spec.date}"] if spec.date else []
    if spec.compile.cpu_features == "native" and spec.release.ignores_native_cpu:
        options.append("--config=native_arch_posix")
    return [*args, *(f"--bazel_options={option}" for option in options)]


def _cuda_args(cuda: CudaSpec) -> list[str]:
    return [
        f"--cuda_version={cuda.version}",
        *([f"--cudnn_version={cuda.cudnn}"] if cuda.cudnn else []),
        f"--cuda_compute_capabilities={','.join(cuda.gpu_targets)}",
    ]


def _compiler_args(spec: BuildSpec, places: Places) -> list[str]:
    release, platform, compiler = spec.release, spec.cell.platform, spec.compile.compiler.kind
    if compiler is None:
        return []
    if compiler != "clang":
        if release.subcommands:
            return ["--use_clang=false", f"--gcc_path={places.compiler}"]
        return ["--nouse_clang"] if release.clang_by_default else []
    args = ["--bazel_options=--config=win_clang"] if platform == WINDOWS else []
    if release.clang_by_default:
        return [*args, f"--clang_path={places.compiler}"]
    if platform in (WINDOWS, MACOS):
        return args
    return ["--use_clang", f"--clang_path={places.compiler}"]


def _own_command(spec: BuildSpec, makes: tuple[Role, ...], places: Places) -> tuple[str, ...]:
    values = {
        "python": places.python,
        "python_version": spec.cell.python,
        "bazel": places.bazel,
        "bazelrc": places.bazelrc,
        "output": places.output,
        "wheels": ",".join(makes),
        "compiler": places.compiler,
        "cuda_version": spec.cell.cuda,
        "cuda_path": places.cuda,
        "cudnn_version": (spec.cuda and spec.cuda.cudnn) or "",
        "cudnn_path": places.cudnn,
        "gpu_targets": ",".join(spec.cuda.gpu_targets if spec.cuda else ()),
        "xla": places.repositories.get("xla", ""),
    }

    def fill(match: re.Match[str]) -> str:
        if match[1] not in values:
            cause = f"The profile's command has the unknown placeholder {match[0]}."
            raise UsageError(cause, suggest(match[1], values))
        return values[match[1]]

    return tuple(re.sub(r"\{(\w+)\}", fill, word) for word in spec.compile.command)
