"""Our rc file: the shipped settings from `bazelrc/`, the profile's, and this machine's."""

import functools
import re
from collections.abc import Iterable, Sequence

from build_support.base.paths import shipped
from build_support.base.platforms import WINDOWS, Platform
from build_support.plan.needs import Compiler
from build_support.plan.rc_syntax import BUILD_COMMANDS, Line, expanded, options, quote
from build_support.plan.source import Source

USERS_CONFIG = "jax_wheels_user"
# Configs that JAX's build turns on by itself, and that other rc files may add to.
UPSTREAMS_CONFIGS = """
    linux macos windows posix avx_posix avx_windows native_arch_posix mkl_open_source_only
    mkl_aarch64_threadpool clang clang_local win_clang nvcc_clang cuda cuda12 cuda13 cuda_plugin
    cuda_clang_local cuda_libraries_from_stubs build_cuda_with_clang build_cuda_with_nvcc nonccl
""".split()  # noqa: SIM905
# A repository's name and its folder. Under bzlmod, Bazel's canonical names hold `+` or `~`.
OVERRIDE = re.compile(r"--override_(?:repository|module)=@*([\w.+~-]+)=([^%]+)$")

# These cannot change a wheel, so they stay out of build keys and records. Some hold secrets.
_NEUTRAL_FILES = ("output", "downloads")
_NEUTRAL_OPTION = re.compile(
    r"""--(?!remote_default_)(no)?(experimental_)?(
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


def shaping_options(files: list[str], source: Source, given: Sequence[str]) -> tuple[str, ...]:
    """Every option that can change a wheel, apart from this machine's paths."""
    texts = [source.user_bazelrc, *map(_shipped, files), source.profile_bazelrc]
    lines = [
        *(("build", option) for option in expanded(source.outside_bazelrc)),
        *(line for line in options(source.outside_bazelrc) if _is_named(line[0], source, given)),
        *options("\n".join(texts)),
        *(("build", option) for option in given),
    ]
    return tuple(
        option if command == "build" else f"{command} {option}"
        for command, option in lines
        if command != "startup" and not _NEUTRAL_OPTION.match(option)
    )


def _is_named(command: str, source: Source, given: Sequence[str]) -> bool:
    """Whether a config of a shared rc file, such as ~/.bazelrc, is one that this build uses."""
    config = command.partition(":")[2]
    return config in UPSTREAMS_CONFIGS or f"--config={config}" in source.build_options(given)


def users_options(text: str, given: Iterable[str] = ()) -> list[str]:
    """Those of an rc file and of `bazel-options` that must win over build.py's."""
    own = [option for command, option in options(text) if command in BUILD_COMMANDS]
    # We pass overrides ourselves, since the folder may have been copied and patched.
    return [option for option in (*own, *given) if not OVERRIDE.match(option)]


def checkouts_rc(source: Source) -> str:
    """.bazelrc.user for our copy. It is kept apart from our rc file, since it may hold secrets."""
    again = users_options(source.user_bazelrc)
    return source.user_bazelrc + _text((f"build:{USERS_CONFIG}", option) for option in again)


def render(
    files: list[str],
    ours: Iterable[Line],
    source: Source,
    given: Sequence[str],
    last: Iterable[Line],
) -> str:
    """Later lines win, so the user's own options come after ours."""
    parts = [
        "# Written by jax-wheels for each build. Change its settings, not this file.",
        *map(_shipped, [*_NEUTRAL_FILES, *files]),
        _text(ours),
        source.profile_bazelrc,
        _text(("build", option) for option in given if not OVERRIDE.match(option)),
        _text(last),
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def _text(lines: Iterable[Line]) -> str:
    return "\n".join(f"{command} {quote(option)}" for command, option in lines)


@functools.cache
def _shipped(name: str) -> str:
    return (shipped("bazelrc") / f"{name}.bazelrc").read_text("utf-8")
