"""Our rc file: the shipped settings from `bazelrc/`, the profile's, and this machine's."""

import re
from collections.abc import Iterable

from build_support.base.paths import shipped
from build_support.base.platforms import WINDOWS
from build_support.plan.rc_syntax import Line, options, quote
from build_support.plan.recipe import Recipe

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


def subjects(recipe: Recipe) -> list[str]:
    """The shipped files that shape this recipe's wheels."""
    names = ["actions"]
    if recipe.cell.platform == WINDOWS:
        names += ["windows", "msvc" if recipe.compiler == "msvc" else "clang-cl"]
        if recipe.settings.cpu_features != "default":
            names.append("windows-avx")
    return names


def shaping_options(recipe: Recipe) -> list[str]:
    """Every option that can change a wheel, apart from this machine's paths."""
    texts = [recipe.source.user_bazelrc, *map(_shipped, subjects(recipe)), recipe.bazelrc]
    return [
        option if command == "build" else f"{command} {option}"
        for command, option in (*options("\n".join(texts)), *_users(recipe))
        if command != "startup" and not _NEUTRAL_OPTION.match(option)
    ]


def _users(recipe: Recipe) -> list[Line]:
    return [("build", option) for option in recipe.settings.bazel_options]


def render(recipe: Recipe, machine: Iterable[Line]) -> str:
    """Later lines win, so the user's own options come last."""
    parts = [
        "# Written by jax-wheels for each build. Change its settings, not this file.",
        *map(_shipped, [*_NEUTRAL_FILES, *subjects(recipe)]),
        "\n".join(f"{command} {quote(option)}" for command, option in machine),
        recipe.bazelrc,
        "\n".join(f"{command} {quote(option)}" for command, option in _users(recipe)),
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def _shipped(subject: str) -> str:
    return (shipped("bazelrc") / f"{subject}.bazelrc").read_text("utf-8")
