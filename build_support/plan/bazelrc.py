"""Our rc file: the shipped settings from `bazelrc/`, the profile's, and this machine's."""

import re
from collections.abc import Iterable

from build_support.base.errors import UsageError
from build_support.base.paths import shipped
from build_support.base.platforms import WINDOWS
from build_support.plan.recipe import Recipe

# ("build" or "startup", one unquoted option)
Line = tuple[str, str]

# These cannot change a wheel, so they stay out of build keys.
_NEUTRAL = ("output", "downloads")
_PART = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\.|[^ \t"'#\\]"""
_WORD = re.compile(f"#|(?:{_PART})+")


def is_plain(word: str) -> bool:
    """Whether a word survives an rc file, sh and cmd.exe without quotes."""
    return re.fullmatch(r"[\w+,./:=@-]+", word, re.ASCII) is not None


def quote(word: str) -> str:
    """Bazel's rc syntax is not a shell's: a backslash escapes even inside single quotes."""
    if re.search(r"[\r\n\0]", word):
        raise UsageError(f"A Bazel option holds a line break: {word!r}.", "Remove it.")
    return word if is_plain(word) else '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'


def words(line: str) -> list[str]:
    """An rc line as Bazel splits it."""
    found = []
    for word in _WORD.finditer(line):
        if word[0].startswith("#"):
            break
        parts = (p[1:-1] if p[0] in "\"'" else p for p in re.findall(_PART, word[0]))
        found.append(re.sub(r"\\(.)", r"\1", "".join(parts)))
    return found


def build_options(text: str) -> list[str]:
    """The options that an rc file gives every build."""
    lines = map(words, text.replace("\\\n", "").splitlines())
    return [word for line in lines if line[:1] in (["build"], ["common"]) for word in line[1:]]


def subjects(recipe: Recipe) -> list[str]:
    """The shipped files that shape this recipe's wheels."""
    names = ["actions"]
    if recipe.cell.platform == WINDOWS:
        names += ["windows", "msvc" if recipe.compiler == "msvc" else "clang-cl"]
        if recipe.settings.cpu_features != "default":
            names.append("windows-avx")
    return names


def shaping_lines(recipe: Recipe) -> list[str]:
    """Every rc line that can change a wheel, apart from this machine's paths."""
    texts = [recipe.source.user_bazelrc, *map(_shipped, subjects(recipe)), recipe.bazelrc]
    lines = (line.strip() for text in texts for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def render(recipe: Recipe, machine: Iterable[Line]) -> str:
    """Later lines win, so the user's own options come last."""
    user = [("build", option) for option in recipe.settings.bazel_options]
    parts = [
        "# Written by jax-wheels for each build. Change its settings, not this file.",
        *map(_shipped, [*_NEUTRAL, *subjects(recipe)]),
        "\n".join(f"{command} {quote(option)}" for command, option in machine),
        recipe.bazelrc,
        "\n".join(f"{command} {quote(option)}" for command, option in user),
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def _shipped(subject: str) -> str:
    return (shipped("bazelrc") / f"{subject}.bazelrc").read_text("utf-8")
