"""The `[index]` table."""

from typing import Annotated, Literal

from build_support.config.model import Table, about

Channel = Literal["unstable", "releases"]


class IndexSettings(Table, frozen=True):
    to: Annotated[str | None, about("The store: a folder, or `azure`.", "FOLDER|azure")] = None
    channel: Annotated[Channel, about("The channel.")] = "unstable"
