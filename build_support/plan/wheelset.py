"""The wheels of a cell: their names, build keys and records."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from build_support.base.platforms import MACOS, WINDOWS
from build_support.base.secrets import redact
from build_support.plan.bazelrc import shaping_options
from build_support.plan.recipe import Recipe
from build_support.releases.packages import Project, Role
from build_support.wheels.name import WheelName
from build_support.wheels.record import Record


@dataclass(frozen=True)
class Wheel:
    role: Role
    name: WheelName
    key: str
    gpu: bool  # It holds CUDA code, and belongs to one variant.
    official: bool = False

    @property
    def public_version(self) -> str:
        return self.name.version.partition("+")[0]

    @property
    def label(self) -> str:
        return self.name.version.partition("+")[2]


def roles(recipe: Recipe) -> list[Role]:
    """What the complete set holds."""
    found: list[Role] = ["jaxlib"]
    if recipe.gpu and not recipe.monolithic:
        found += ["plugin", "pjrt"]
    if (recipe.nightly or recipe.fork) and recipe.source.python_package:
        found.append("jax")
    return found


def wheel_set(recipe: Recipe) -> list[Wheel]:
    wanted = recipe.settings.wheels
    return [wheel_for(recipe, role) for role in roles(recipe) if not wanted or role in wanted]


def wheel_for(recipe: Recipe, role: Role) -> Wheel:
    settings = recipe.settings
    gpu = role in ("plugin", "pjrt") or (role == "jaxlib" and recipe.monolithic)
    official = role == "jaxlib" and settings.jaxlib == "official"
    version = recipe.source.version + (f".dev{settings.date}" if recipe.nightly else "")
    python = "cp" + recipe.cell.python.replace(".", "")
    tags = (python.rstrip("t"), python) if role in ("jaxlib", "plugin") else ("py3", "none")
    name = WheelName(
        Project(recipe.profile.package, role, recipe.cell.cuda_major).name,
        version if official else f"{version}+{_label(recipe, gpu)}",
        "" if official else str(settings.build_tag or ""),
        *tags,
        "any" if role == "jax" else _platform_tag(recipe),
    )
    inputs = {} if official else _inputs(recipe, role, gpu)
    return Wheel(role, name, _digest([name.identity, inputs]), gpu, official)


def record_for(recipe: Recipe, wheel: Wheel, toolchain: Mapping[str, str]) -> Record:
    source = recipe.source
    commits = {name: tree.revision for name, tree in source.trees.items()}
    if recipe.profile.package == "jax":
        commits.setdefault("xla", recipe.release.xla)
    compiled = wheel.role != "jax" and not wheel.official
    return Record(
        key=wheel.key,
        origin="upstream" if wheel.official else "compiled",
        package=recipe.profile.package,
        version=source.version,
        commits=commits,
        patches={
            f"{name}/{patch.path.name}": hashlib.sha256(patch.text.encode()).hexdigest()
            for name, tree in source.trees.items()
            for patch in tree.patches
        },
        toolchain={
            tool: version
            for tool, version in toolchain.items()
            if compiled and (wheel.gpu or tool in ("bazel", "compiler"))
        },
        cuda=recipe.cell.cuda if wheel.gpu else None,
        cudnn=toolchain.get("cudnn", recipe.cudnn) if wheel.gpu else None,
        gpu_targets=recipe.gpu_targets if wheel.gpu else (),
        flags=tuple(map(_impersonal, _flags(recipe))) if compiled else (),
    )


def _platform_tag(recipe: Recipe) -> str:
    platform = recipe.cell.platform
    level = "manylinux_2_27" if recipe.release.since("0.7.1") else "manylinux2014"
    others = {WINDOWS: "win_amd64", MACOS: "macosx_11_0_arm64"}
    return others.get(platform) or platform.replace("linux-", f"{level}_")


def _label(recipe: Recipe, gpu: bool) -> str:
    demanded = recipe.release.monolithic.get(recipe.cell.cuda_major)
    if gpu and recipe.monolithic and demanded:
        return demanded
    label = recipe.cell.variant if gpu else "selfbuilt"
    if not recipe.fork:
        return label
    # The time makes a newer commit sort higher; the hash tells edits and patches apart.
    newest = max(int(tree.time) for tree in recipe.source.trees.values())
    return f"{label}.{newest}.g{_digest(_source_identity(recipe))[:8]}"


def _source_identity(recipe: Recipe) -> dict[str, object]:
    return {
        name: [tree.commit or tree.ref, tree.edits, [patch.text for patch in tree.patches]]
        for name, tree in recipe.source.trees.items()
        # A checkout of the pinned XLA is the same as none.
        if not (name == "xla" and tree.is_exactly(recipe.release.xla))
    }


def _flags(recipe: Recipe) -> list[str]:
    return [f"--target_cpu_features={recipe.settings.cpu_features}", *shaping_options(recipe)]


def _inputs(recipe: Recipe, role: Role, gpu: bool) -> dict[str, object]:
    """All that was asked for, and nothing that depends on where: any host gets the same key.

    The exact versions of the tools that ran are in the record, and are compared before reuse.
    """
    inputs: dict[str, object] = {"source": _source_identity(recipe)}
    if role == "jax":
        return inputs
    inputs |= {
        "bazel": recipe.release.bazel,
        "compiler": [recipe.compiler, recipe.settings.vs_version, recipe.settings.msvc_version],
        "flags": _flags(recipe),
        "requirements": recipe.requirements,
        "ceilings": recipe.release.ceilings,
        "env": recipe.profile.env,
        "command": recipe.profile.command,
        "host": recipe.host_traits,
    }
    if gpu:
        cuda = recipe.cuda_key or recipe.cell.cuda
        inputs |= {"cuda": [cuda, recipe.local_cuda, recipe.cudnn, recipe.gpu_targets]}
    return inputs


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _impersonal(flag: str) -> str:
    """A flag without secrets, variables' values, or the paths that hold user names."""
    flag = re.sub(r"(_env[= ]+\"?\w+=).*", r"\1...", redact(flag))
    return re.sub(r"(?:\b[A-Za-z]:[\\/]|~/|(?:(?<![\w/:@.])|(?<=-[A-Z]))/[\w.-]+/).*", "...", flag)
