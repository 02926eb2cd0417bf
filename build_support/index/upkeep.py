"""`promote`, `yank` and `prune`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from build_support.base.errors import Error, UsageError
from build_support.config.index import IndexSettings
from build_support.index.admission import admit, listing
from build_support.index.catalog import Entry
from build_support.index.channel import Channel
from build_support.index.publish import Publication, copy, preview, publication, store_all
from build_support.index.sets import place_of, repaired, version_of, wheel_sets
from build_support.index.site import Site
from build_support.index.stores import open_store
from build_support.index.stores.protocol import Store, each

MAX_REASON = 1000


def existing_store(settings: IndexSettings) -> Store:
    """A misspelt `--to` must not create an empty index."""
    store = open_store(settings)
    if not store.names():
        raise UsageError(
            f"There is no index in {store.location}.", "Check `--to` and `--channel`, or publish."
        )
    return store


def promote(
    settings: IndexSettings, wanted: Sequence[str], variants: Sequence[str], dry_run: bool = False
) -> Publication:
    """Copy the chosen wheels, and the rest of their sets, from `unstable` to `releases`."""
    source = Channel(existing_store(replace(settings, channel="unstable")))
    source.learn(source.unknown())
    batch = _whole_sets(source.listed(), select(source.listed(), wanted, variants))
    settings = replace(settings, channel="releases")
    store = open_store(settings)
    if dry_run:
        return preview(store, batch)
    site = Site(store, settings)
    with site.editing() as channel:
        admission = admit(channel, batch)
        store_all(channel, admission, lambda e: copy(channel, e.path, source, e))
    return publication(channel, admission, site.address)


def _whole_sets(entries: list[Entry], chosen: list[Entry]) -> list[Entry]:
    replaced = repaired(entries)
    batch = {e.path: e for e in chosen if e.yanked is None and e.path not in replaced}
    asked = set(batch)
    for found in wheel_sets(entries):
        paths = {wheel.path for wheel in found.wheels}
        if not found.yanked:
            batch |= {wheel.path: wheel for wheel in found.wheels if paths & asked}
        elif found.main.path in asked:
            yanked = [wheel.path for wheel in found.wheels if wheel.yanked is not None]
            raise Error(
                listing(f"The set of {found.main.path} is not whole. These are yanked:", yanked),
                "Undo that yank, publish a replacement, or yank the rest of the set.",
            )
    if not batch:
        raise Error("Every wheel that matches is yanked or replaced.", "Name another.")
    if faulty := [f"{e.path}: {', '.join(e.faults)}" for e in batch.values() if e.faults]:
        raise Error(
            listing("Nothing was promoted:", faulty),
            "Publish repaired wheels under a higher build tag, and yank these.",
        )
    return [entry for _, entry in sorted(batch.items())]


def yank(
    settings: IndexSettings, wanted: Sequence[str], variants: Sequence[str], reason: str | None
) -> list[str]:
    """Yank wheels, and return their paths. A `reason` of None undoes the yank."""
    if reason is not None:
        reason = " ".join(reason.encode(errors="replace").decode().split())
        if len(reason) > MAX_REASON:
            raise UsageError(f"The reason is over {MAX_REASON} characters.", "Shorten it.")
    store = existing_store(settings)
    with Site(store, settings).editing() as channel:
        chosen = select(channel.entries.values(), wanted, variants)
        each(lambda entry: channel.set_yanked(entry, reason), chosen, store.remote)
    return [entry.path for entry in chosen]


def prune(settings: IndexSettings, keep: int, *, act: bool) -> list[Entry]:
    """The nightlies beyond the newest `keep` of each variant, which go only if we `act`."""
    if settings.channel == "releases":
        raise UsageError("`releases` is never pruned.", "To withdraw a release, yank it.")
    store = existing_store(settings)
    if not act:
        channel = Channel(store)
        channel.learn(path for path in channel.unknown() if "dev" in path)
        return _old_nightlies(channel.listed(), keep)
    with Site(store, settings).editing() as channel:
        doomed = _old_nightlies(channel.listed(), keep)
        # Plugins first, so that a kill leaves none without its PJRT.
        for part in ([e for e in doomed if e.pjrt], [e for e in doomed if not e.pjrt]):
            each(channel.set_pruned, part, store.remote)
    return doomed


def _old_nightlies(entries: list[Entry], keep: int) -> list[Entry]:
    nights: dict[tuple[str, str], dict[Version, list[Entry]]] = defaultdict(dict)
    for entry in entries:
        if entry.name and version_of(entry.name.version).is_devrelease:
            place = place_of(entry)
            family = place.package if place else canonicalize_name(entry.name.project)
            night = version_of(entry.name.version.partition("+")[0])
            nights[entry.variant, family].setdefault(night, []).append(entry)
    doomed = []
    for wheels in nights.values():
        newest = sorted(wheels, key=_age, reverse=True)
        # A night that is yanked whole is of no use, so it does not count as one that is kept.
        usable = [night for night in newest if any(e.yanked is None for e in wheels[night])]
        if len(usable) >= keep:
            older = newest[newest.index(usable[keep - 1]) + 1 :]
            doomed += [entry for night in older for entry in wheels[night]]
    return sorted(doomed, key=lambda entry: entry.path)


def _age(version: Version) -> tuple[int, Version]:
    """By date where the version has one: last night's build of an old JAX is a new nightly."""
    number = version.dev or 0
    return number if number > 20_000_000 else 0, version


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
    return version_of(own if version.local else own.partition("+")[0]) == version
