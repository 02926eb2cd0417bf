"""`check`: do the pages, the catalog and the blobs agree?"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

from build_support.config.index import IndexSettings
from build_support.index.address import find_address
from build_support.index.admission import lacking_pjrt
from build_support.index.catalog import CATALOG, METADATA, Entry
from build_support.index.channel import Channel
from build_support.index.describe import RENAMED_ONLY
from build_support.index.pages import FRONT, any_project_folder, by_page, once_each
from build_support.index.sets import build_number, repaired
from build_support.index.site import WEBSITE, Site, stored_names
from build_support.index.stores.protocol import Store, each
from build_support.index.upkeep import existing_store

_REPAIR = "`jax-wheels check --repair` mends it"


@dataclass(frozen=True)
class CheckResult:
    wheels: int
    errors: list[str]
    warnings: list[str]  # These are about wheels that were faulty before we took the store over.


def check(settings: IndexSettings, *, deep: bool = False, repair: bool = False) -> CheckResult:
    """`deep` reads every wheel and metadata file. Nothing changes without `repair`."""
    store = existing_store(settings)
    if repair:
        with Site(store, settings).editing() as channel:
            channel.pages = {}
            for entry in channel.listed():
                entry.yanked = channel.stored_yank(entry.path)
                if deep and _wrong_metadata(store, entry):
                    channel.adopt(entry.path)
    channel = Channel(store)
    entries = channel.listed()
    errors = [*_blobs(channel), *_pages(channel)]
    errors += [f"{e.path} needs {e.pjrt}: publish it" for e in lacking_pjrt(entries, entries)]
    if deep:
        errors += filter(None, each(lambda e: _wrong_bytes(store, e), entries, store.remote))
    warnings = list(_old_faults(entries))
    if not errors:
        find_address(store, settings, any_project_folder(entries))  # It warns of a dead URL.
    return CheckResult(len(entries), errors, warnings)


def _blobs(channel: Channel) -> Iterator[str]:
    if CATALOG not in channel.names:
        yield f"There is no catalog: {_REPAIR}"
    else:
        yield from (f"{path} is not in the catalog: {_REPAIR}" for path in channel.unknown())
    yield from (f"{name} is pruned but still stored: {_REPAIR}" for name in channel.leftovers())
    sizes = channel.store.sizes()
    for path, entry in channel.entries.items():
        yanked = channel.stored_yank(path)
        if path not in sizes:
            if yanked is None:
                yield f"{path} is gone: publish the same file again, or yank it"
        elif sizes[path] != entry.size:
            yield f"{path} has {sizes[path]} bytes, not {entry.size}: put the published file back"
        elif entry.metadata and path + METADATA not in sizes:
            yield f"{path}{METADATA} is missing: {_REPAIR}"
        if yanked != entry.yanked:
            yield f"{path}: the catalog and the yank marker disagree: {_REPAIR}"


def _pages(channel: Channel) -> Iterator[str]:
    entries = channel.listed()
    linked = by_page(entries) | {FRONT: once_each(entries)}
    linked |= {f"{e.variant}/simple/{FRONT}": [] for e in entries if e.variant and e.name}
    # An account that keeps no slash names at all is served through its other pages.
    slash_names = any(name.endswith("/") for name in channel.names)
    copies = [(channel.store, "", slash_names)]
    if website := channel.store.website():
        copies.append((website, WEBSITE, False))
    for store, prefix, slashes in copies:
        for page, wheels in linked.items():
            for name in stored_names(page, slashes):
                data = store.read(name)
                if data is None:
                    yield f"{prefix}{name} is missing: {_REPAIR}"
                elif problem := _wrong_links(name, data, wheels):
                    yield f"{prefix}{name} {problem}: {_REPAIR}, unless a template is at fault"
                elif hashlib.sha256(data).hexdigest() != channel.pages.get(prefix + page):
                    yield f"{prefix}{name} is not the page that the catalog knows: {_REPAIR}"


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and ".whl" in (dict(attrs).get("href") or ""):
            self.found.append(dict(attrs))


def _wrong_links(name: str, page: bytes, wheels: list[Entry]) -> str | None:
    expected = {entry.file: entry for entry in wheels}
    for link in _Links(page).found:
        url, _, digest = urljoin(f"http://channel/{name}", link["href"]).partition("#sha256=")
        file = unquote(url.rpartition("/")[2])
        entry = expected.pop(file, None)
        if entry is None or not unquote(url).endswith(f"/{entry.path}"):
            return f"should not link to {file}"
        if digest != entry.sha256 or link.get("data-yanked") != entry.yanked:
            return f"has the wrong hash or yank for {file}"
    return f"lacks {min(expected)}" if expected else None


def _wrong_bytes(store: Store, entry: Entry) -> str | None:
    with store.fetched(entry.path) as blob, blob.file.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != entry.sha256:
            return f"{entry.path} has changed: put the file with SHA-256 {entry.sha256} back"
    if _wrong_metadata(store, entry):
        return f"{entry.path}{METADATA} is wrong: `jax-wheels check --deep --repair` mends it"
    return None


def _wrong_metadata(store: Store, entry: Entry) -> bool:
    if not entry.metadata:
        return False
    return hashlib.sha256(store.read(entry.path + METADATA) or b"").hexdigest() != entry.metadata


def _old_faults(entries: list[Entry]) -> Iterator[str]:
    replaced = repaired(entries)
    for entry in entries:
        if not entry.faults or entry.yanked is not None or entry.path in replaced:
            continue
        if entry.faults.keys() == {RENAMED_ONLY} and entry.name:
            label, tag = entry.name.version.partition("+")[2], max(build_number(entry), 0) + 1
            yield (
                f"{entry.path} is {RENAMED_ONLY}, so pip discards it. Download it, run `jax-wheels "
                f"relabel WHEEL --label {label} --build-tag {tag} --out dist/{entry.variant}`, "
                "and publish"
            )
        else:
            faults = "; ".join(map(": ".join, entry.faults.items()))
            yield f"{entry.path}: {faults}. Yank it, or publish a repair with a higher build tag"
