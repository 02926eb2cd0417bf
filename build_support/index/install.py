"""Exact install commands. Anything looser lets an installer pick PyPI's wheel in silence."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from packaging.version import Version

from build_support.base.errors import Error
from build_support.index.address import Address
from build_support.index.catalog import Entry
from build_support.index.sets import WheelSet
from build_support.releases.jax import nearest, releases
from build_support.releases.packages import package_named, project_of
from build_support.wheels.name import WheelName, canonical


def requirements(file_names: Iterable[str], *, nvidia: bool = False) -> list[str]:
    """What to install for one wheel set. `nvidia` adds NVIDIA's libraries, where jax can."""
    ours, others = _requirements(file_names, nvidia)
    return [*ours.values(), *others]


def _requirements(file_names: Iterable[str], nvidia: bool) -> tuple[dict[str, str], list[str]]:
    """The pin for each file, and what must come from PyPI."""
    names = {file: WheelName.parse(file) for file in file_names}
    ours = {file: f"{canonical(name.project)}=={name.version}" for file, name in names.items()}
    roles = {
        place.role: (file, place)
        for file, name in names.items()
        if (place := project_of(name.project)) and package_named(place.package).base == "jax"
    }
    if not roles:
        return ours, []
    version = Version(names[next(iter(roles.values()))[0]].version).base_version
    plugin = roles["plugin"][1] if "plugin" in roles else None
    if plugin and "pjrt" not in roles and "+" in (file := roles["plugin"][0]):
        raise Error(
            f"{file} cannot be installed without the PJRT wheel of its own label.",
            "Build that with `--wheels pjrt`, or give another one the label with `relabel`.",
        )
    # jax's extras name its own plugin, which would be a rival to another family's.
    major = plugin.cuda_major if plugin and plugin.package == "jax" else None
    extra = f"[cuda{major}]" if nvidia and major and int(major) >= 12 else ""

    others = []
    if "jax" in roles:
        file = roles["jax"][0]
        ours[file] = f"jax{extra}=={names[file].version}"
    elif Version(version) >= Version("0.3"):  # Before that, jax and jaxlib counted differently.
        others.append(f"jax{extra}=={version}")
    if "jaxlib" not in roles and plugin:
        others.append(f"jaxlib=={version}")
    release = nearest(version) or next(iter(releases().values()))
    for project, ceiling in (release.ceilings | release.jax_ceilings).items():
        if not project.startswith("nvidia-") or (extra and project.endswith(f"-cu{major}")):
            others.append(f"{project}<{ceiling}")
    return ours, others


@dataclass(frozen=True)
class Commands:
    pip: str
    uv: str
    uv_sources: str  # To add at the end of a uv project's pyproject.toml, before `uv_add`.
    uv_add: str
    poetry: str

    @property
    def uv_project(self) -> str:
        """Both steps in one block, for users' templates."""
        return f"{self.uv_sources}\n\n# Then run: {self.uv_add}".strip()


def commands(wheels: WheelSet, address: Address, *, nvidia: bool = False) -> Commands:
    """Double quotes mean the same in sh, cmd and PowerShell."""
    ours, others = _requirements([wheel.file for wheel in wheels.wheels], nvidia)
    # pip discards a renamed-only wheel that it finds in an index, but takes it by its URL.
    direct = [f"{address.files}/{quote(wheel.path)}" for wheel in wheels.wheels if wheel.faults]
    pins = [ours[wheel.file] for wheel in wheels.wheels if not wheel.faults]
    flat, simple = address.flat(wheels.variant), address.simple(wheels.variant)
    source = "jax-wheels-" + re.sub(r"[^a-z0-9]+", "-", wheels.variant.lower())
    everything = _quoted(*direct, *pins, *others)
    if wheels.rivalled:  # `==1.0` would take the fork's `1.0+label`. Poetry never sees that jax.
        everything = re.sub(r'("jax[\w\[\]]*==)([^+"]+")', r"\1=\2", everything)

    poetry = [
        f"poetry source add --priority=explicit {source} {_quoted(simple or flat)}",
        f"poetry add --source {source} {_quoted(*pins)}",
    ] * bool(pins)
    if direct or others:
        poetry.append(f"poetry add {_quoted(*direct, *others)}")
    by_url = [f"{canonical(url.rpartition('/')[2].partition('-')[0])} @ {url}" for url in direct]
    return Commands(
        pip=f"pip install {address.pip_option(wheels.variant)} {everything}",
        # With `--index`, one nightly jax here would hide every release of jax on PyPI from uv.
        uv=f"uv pip install --find-links {_quoted(flat)} {everything}",
        uv_sources=_uv_sources(source, flat, simple, pins),
        uv_add=f"uv add {_quoted(*pins, *by_url, *others)}",
        poetry="\n".join(poetry),
    )


def plain_command(wheels: list[Entry], address: Address) -> str:
    """A pip command for the newest of each project among wheels of one variant that form no set."""
    names = sorted(filter(None, (w.name for w in wheels)), key=lambda n: Version(n.version))
    newest = {canonical(name.project): name.version for name in names}
    pins = _quoted(*(f"{project}=={version}" for project, version in sorted(newest.items())))
    return f"pip install {address.pip_option(wheels[0].variant)} {pins}"


def _uv_sources(name: str, flat: str, simple: str | None, pins: list[str]) -> str:
    """It opens no table that a project may have already, since TOML refuses a second one."""
    index = f'[[tool.uv.index]]\nname = "{name}"\nurl = "{simple or flat}"\nexplicit = true'
    index += "" if simple else '\nformat = "flat"'
    sources = [f'[tool.uv.sources.{re.split(r"[=[]", pin)[0]}]\nindex = "{name}"' for pin in pins]
    return "\n\n".join([index, *sources]) if pins else ""


def _quoted(*words: str) -> str:
    return " ".join(f'"{word}"' for word in words)
