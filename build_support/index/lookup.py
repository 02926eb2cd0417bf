"""What an index holds, for a build that wants to know before it compiles."""

from build_support.config.index import IndexSettings
from build_support.index.catalog import CATALOG
from build_support.index.channel import Channel
from build_support.index.stores import destination, kind_of, open_store


def published(settings: IndexSettings, *, online: bool) -> dict[tuple[str, str], str | None] | None:
    """The build key of each (variant, file name) that is taken. Changes and creates nothing.

    A wheel with no record has no key, and nor has one that was pruned or deleted.
    The answer is None if no index is known, or if it is remote and we may not go `online`.
    """
    to = destination(settings)
    if to is None or (kind_of(to).online and not online):
        return None
    channel = Channel(open_store(settings))
    if not (channel.names or settings.to or channel.store.remote):
        return None  # The default folder is an index only once something is published there.
    # Read the few wheels that a killed run left, but never a whole container without a catalog.
    if CATALOG in channel.names or not channel.store.remote:
        channel.learn(channel.unknown())
    keys = {entry.path: entry.key for entry in channel.stored()}
    taken = [*channel.entries, *channel.pruned, *channel.unknown(), *channel.unusable]
    taken += [path for path, sha256 in channel.promised.items() if sha256]
    return {path.rpartition("/")[::2]: keys.get(path) for path in taken}
