"""How each era's `build/build.py` is asked for some wheels."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from build_support.base.errors import UsageError
from build_support.base.platforms import MACOS, WINDOWS
from build_support.base.text import suggest
from build_support.plan.rc_syntax import Line
from build_support.plan.recipe import Recipe
from build_support.releases.packages import Role

_SUBCOMMAND_NAMES = {"jaxlib": "jaxlib", "plugin": "jax-cuda-plugin", "pjrt": "jax-cuda-pjrt"}


@dataclass(frozen=True, kw_only=True)
class Places:
    """Paths with forward slashes, which every era takes on every system."""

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
    makes: tuple[Role, ...]  # May be more than was wanted: old eras cannot make every subset.

    @property
    def argv(self) -> list[str]:
        return [*self.program, *self.args]


def invocation(recipe: Recipe, wanted: Collection[Role], places: Places) -> Invocation:
    if "jax" in wanted:
        # Pure Python, and the one thing that every era builds the same way.
        pip = ("-m", "pip", "wheel", "--no-deps", f"--wheel-dir={places.output}", ".")
        env = {"JAX_NIGHTLY" if recipe.nightly else "JAX_RELEASE": "1"}
        return Invocation(program=(places.python, *pip), args=(), env=env, makes=("jax",))
    gpu = needs_gpu(recipe, wanted)
    makes = _makes(recipe, wanted)
    if recipe.profile.command:
        program, args = _own_command(recipe, makes, places), []
    else:
        program = (places.python, "build/build.py")
        era_args = _subcommand_args if recipe.release.subcommands else _flat_args
        args = [
            *era_args(recipe, makes, gpu, places),
            *_compiler_args(recipe, places),
            f"--target_cpu_features={recipe.settings.cpu_features}",
            f"--bazel_path={places.bazel}",
            # Other paths go in this file: build.py hands its arguments to a shell, or writes
            # them into an rc file, without quoting them.
            f"--bazel_startup_options=--bazelrc={places.bazelrc}",
            f"--output_path={places.output}",
        ]
    return Invocation(
        program=program,
        args=tuple(args),
        env={"JAXLIB_NIGHTLY" if recipe.nightly else "JAXLIB_RELEASE": "1", **recipe.profile.env},
        bazelrc=_bazelrc(recipe, gpu, places),
        makes=makes,
    )


def needs_gpu(recipe: Recipe, wanted: Collection[Role]) -> bool:
    return "plugin" in wanted or "pjrt" in wanted or (recipe.monolithic and "jaxlib" in wanted)


def bazel_targets(recipe: Recipe, makes: Collection[Role]) -> list[str]:
    """What build.py asks of Bazel."""
    release, major = recipe.release, recipe.cell.cuda_major
    if release.era == "F":
        names = ["jaxlib_wheel", f"jax_cuda{major}_plugin_wheel", f"jax_cuda{major}_pjrt_wheel"]
    else:
        kernels = "gpu" if release.since("0.4.31") else "cuda"
        names = ["build_wheel", f"build_{kernels}_kernels_wheel", "build_gpu_plugin_wheel"]
    package = "//jaxlib/tools" if release.since("0.4.14") else "//build"
    by_role = dict(zip(_SUBCOMMAND_NAMES, names, strict=True))
    return [recipe.profile.targets.get(role, f"{package}:{by_role[role]}") for role in makes]


def _makes(recipe: Recipe, wanted: Collection[Role]) -> tuple[Role, ...]:
    everything: tuple[Role, ...] = ("jaxlib", "plugin", "pjrt")
    release, command = recipe.release, recipe.profile.command
    if not recipe.gpu or recipe.monolithic:
        return ("jaxlib",)
    if command:
        chooses = any("{wheels}" in word for word in command)
        return tuple(role for role in everything if role in wanted or not chooses)
    # Only --build_gpu_plugin keeps the CUDA code out of jaxlib, and it makes all three. A CPU
    # build for jaxlib would compile XLA a second time, in another configuration.
    whole = not release.subcommands and ("jaxlib" in wanted or not release.since("0.4.24"))
    if whole and needs_gpu(recipe, wanted):
        return everything
    return tuple(role for role in everything if role in wanted)


def _flat_args(recipe: Recipe, makes: tuple[Role, ...], gpu: bool, places: Places) -> list[str]:
    release = recipe.release
    args = [
        f"--python_version={recipe.cell.python}"
        if release.hermetic_python
        else f"--python_bin_path={places.python}"
    ]
    if not gpu:
        return args
    args += ["--enable_cuda", *_cuda_args(recipe)]
    if not release.hermetic_cuda:
        args.append(f"--cuda_path={places.cuda}")
        args += [f"--cudnn_path={places.cudnn}"] if recipe.cudnn else []
    if recipe.monolithic:
        return args
    args.append(f"--gpu_plugin_cuda_version={recipe.cell.cuda_major}")
    if "jaxlib" in makes:
        return [*args, "--build_gpu_plugin"]
    flags = (
        {"plugin": "--build_gpu_kernel_plugin=cuda", "pjrt": "--build_gpu_pjrt_plugin"}
        if release.since("0.4.31")
        else {"plugin": "--build_cuda_kernel_plugin", "pjrt": "--build_cuda_pjrt_plugin"}
    )
    # --build_gpu_plugin would add this config; without it Bazel's cache would not apply.
    same_config = [] if release.hermetic_cuda else ["--bazel_options=--config=cuda_plugin"]
    return [*args, *(flags[role] for role in makes), *same_config]


def _subcommand_args(
    recipe: Recipe, makes: tuple[Role, ...], gpu: bool, places: Places
) -> list[str]:
    release = recipe.release
    args = [
        "build",
        f"--wheels={','.join(_SUBCOMMAND_NAMES[role] for role in makes)}",
        f"--python_version={recipe.cell.python.replace('t', '-ft')}",
        *(_cuda_args(recipe) if gpu else []),
    ]
    if xla := places.repositories.get("xla"):
        args.append(f"--local_xla_path={xla}")  # Unlike our own override, it covers bzlmod too.
    options = []
    if release.era == "F":
        # build.py picks the wheels to copy by these, and sees them only here.
        options.append(f"--repo_env=ML_WHEEL_TYPE={'nightly' if recipe.nightly else 'release'}")
        if recipe.nightly:
            options.append(f"--repo_env=ML_WHEEL_BUILD_DATE={recipe.settings.date}")
    if recipe.settings.cpu_features == "native" and not release.since("0.5.0"):
        options.append("--config=native_arch_posix")  # These releases forget it.
    return [*args, *(f"--bazel_options={option}" for option in options)]


def _cuda_args(recipe: Recipe) -> list[str]:
    return [
        f"--cuda_version={recipe.cuda_key or recipe.cell.cuda}",
        *([f"--cudnn_version={recipe.cudnn}"] if recipe.cudnn else []),
        f"--cuda_compute_capabilities={','.join(recipe.gpu_targets)}",
    ]


def _compiler_args(recipe: Recipe, places: Places) -> list[str]:
    release, platform = recipe.release, recipe.cell.platform
    clang_by_default = release.since("0.4.32")
    if recipe.compiler is None:
        return []
    if recipe.compiler != "clang":
        if release.subcommands:
            return ["--use_clang=false", f"--gcc_path={places.compiler}"]
        return ["--nouse_clang"] if clang_by_default else []
    args = ["--bazel_options=--config=win_clang"] if platform == WINDOWS else []
    if clang_by_default:
        return [*args, f"--clang_path={places.compiler}"]
    if platform in (WINDOWS, MACOS):
        return args
    return ["--use_clang", f"--clang_path={places.compiler}"]


def _bazelrc(recipe: Recipe, gpu: bool, places: Places) -> tuple[Line, ...]:
    options = [f"--override_repository={name}={path}" for name, path in places.repositories.items()]
    if gpu and recipe.release.hermetic_cuda:
        local = {"LOCAL_CUDA_PATH": places.cuda, "LOCAL_CUDNN_PATH": places.cudnn}
        options += [f"--repo_env={name}={path}" for name, path in local.items() if path]
    return tuple(("build", option) for option in options)


def _own_command(recipe: Recipe, makes: tuple[Role, ...], places: Places) -> tuple[str, ...]:
    values = {
        "python": places.python,
        "python_version": recipe.cell.python,
        "bazel": places.bazel,
        "bazelrc": places.bazelrc,
        "output": places.output,
        "wheels": ",".join(makes),
        "compiler": places.compiler,
        "cuda_version": recipe.cell.cuda,
        "cuda_path": places.cuda,
        "cudnn_version": recipe.cudnn or "",
        "cudnn_path": places.cudnn,
        "gpu_targets": ",".join(recipe.gpu_targets),
        "xla": places.repositories.get("xla", ""),
    }

    def fill(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise UsageError(
                f"The command of the profile {recipe.profile_name} has the unknown placeholder "
                f"{match[0]}.",
                suggest(match[1], values),
            )
        return values[match[1]]

    return tuple(re.sub(r"\{(\w+)\}", fill, word) for word in recipe.profile.command)
