"""Our rc file: the shipped settings from `bazelrc/`, the profile's, and this machine's."""

import functools
import re
from collections.abc import Iterable

from build_support.base.paths import shipped
from build_support.base.platforms import WINDOWS, Platform
from build_support.plan.needs import Compiler
from build_support.plan.rc_syntax import Line, options, quote
from build_support.plan.source import Source

# These cannot change a wheel, so they stay out of build keys and records. Some hold secrets.
_NEUTRAL_FILES = ("output", "downloads")
_NEUTRAL_OPTION = re.compile(
    r"""--(no)?(experimental_)?(
        (remote|bes|build_event|credential_helper|google|tls|show|ui|local|repository|http)(_\w+)?
        |jobs|verbose_failures|subcommands|keep_going|announce_rc|color|curses|output_filter
        |sandbox_debug|profile|disk_cache|distdir|downloader_config
        |override_(repository|module)  # What it points to is hashed as source instead.
    )(=|$)""",
    re.VERBOSE,
)


def shaping_files(platform: Platform, compiler: Compiler | None, cpu_features: str) -> list[str]:
    """The shipped files that can change a wheel."""
    names = ["actions"]
    if platform == WINDOWS:
        names += ["windows", "msvc" if compiler == "msvc" else "clang-cl"]
        if cpu_features != "default":
            names.append("windows-avx")
    return names


def shaping_options(files: list[str], source: Source, users: Iterable[str]) -> tuple[str, ...]:
    """Every option that can change a wheel, apart from this machine's paths."""
    texts = [source.user_bazelrc, *map(_shipped, files), source.profile_bazelrc]
    lines = [*options("\n".join(texts)), *(("build", option) for option in users)]
    return tuple(
        option if command == "build" else f"{command} {option}"
        for command, option in lines
        if command != "startup" and not _NEUTRAL_OPTION.match(option)
    )


def render(files: list[str], machine: Iterable[Line], source: Source, users: Iterable[str]) -> str:
    """Later lines win, so the user's own options come last."""
    parts = [
        "# Written by jax-wheels for each build. Change its settings, not this file.",
        *map(_shipped, [*_NEUTRAL_FILES, *files]),
        "\n".join(f"{command} {quote(option)}" for command, option in machine),
        source.profile_bazelrc,
        "\n".join(f"build {quote(option)}" for option in users),
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


@functools.cache
def _shipped(name: str) -> str:
    return (shipped("bazelrc") / f"{name}.bazelrc").read_text("utf-8")
