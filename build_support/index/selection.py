"""The wheels that a command's arguments name."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from packaging.version import InvalidVersion

from build_support.base.errors import UsageError
from build_support.index.catalog import Entry
from build_support.index.places import place_of
from build_support.releases.packages import release_of
from build_support.wheels.name import version_of


def select(entries: Iterable[Entry], wanted: Sequence[str], variants: Sequence[str]) -> list[Entry]:
    """Each of `wanted` is a version, a file name or `<variant>/<file name>`; `*` matches any."""
    folders = {variant.lower() for variant in variants}
    pool = [entry for entry in entries if not folders or entry.variant.lower() in folders]
    chosen: dict[str, Entry] = {}
    for word in wanted:
        matches = [entry for entry in pool if _matches(entry, word)]
        if not matches:
            where = f" in {', '.join(variants)}" if variants else ""
            raise UsageError(
                f"No published wheel{where} matches `{word}`.",
                "Give a version or a file name, as the channel's page shows them.",
            )
        chosen |= {entry.path: entry for entry in matches}
    return [entry for _, entry in sorted(chosen.items())]


def _matches(entry: Entry, word: str) -> bool:
    try:
        version = version_of(word)
    except InvalidVersion:
        pattern = word.lower().replace("%2b", "+").replace("\\", "/")
        return fnmatchcase((entry.path if "/" in pattern else entry.file).lower(), pattern)
    if entry.name is None:
        return False
    own = entry.name.version
    if version.local:
        return version_of(own) == version
    # A plugin's 0.9.1.post6 belongs to the set of 0.9.1.
    public = own.partition("+")[0]
    return version in map(version_of, [public, release_of(public) if place_of(entry) else public])
