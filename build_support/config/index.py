"""The `[index]` table."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from build_support.config.model import Table, about

ChannelName = Literal["unstable", "releases"]
Credential = Literal["azure-cli", "workload-identity", "managed-identity", "environment"]

# These go into pages and into commands that people paste, so no secret or shell syntax fits.
PublicUrl = Annotated[
    str,
    Meta(
        pattern=r"^https?://[\w.:\[\]-]+(/[\w.~%+/-]*)?$",
        title='a URL such as "https://example.org/wheels", with no password, query or space',
    ),
]


class IndexSettings(Table, frozen=True):
    to: Annotated[str | None, about("The store: a folder, or `azure`.", "FOLDER|azure")] = None
    channel: Annotated[ChannelName, about("The channel.")] = "unstable"
    account_url: Annotated[
        PublicUrl | None, about("The Azure account's blob endpoint, for an Entra sign-in.", "URL")
    ] = None
    credential: Annotated[
        Credential | None, about("The Entra sign-in; `azure-cli` after azure/login in Actions.")
    ] = None
    base_url: Annotated[
        PublicUrl | None, about("Where people reach the store's channels, such as a CDN.", "URL")
    ] = None
    web_url: Annotated[
        PublicUrl | None, about("The Azure account's static website, which serves `$web`.", "URL")
    ] = None
    url_mode: Annotated[
        Literal["relative", "absolute"], about("How the channel's pages link to wheels.")
    ] = "relative"
    templates: Annotated[
        Path | None, about("A folder of page templates that replace ours.", "DIR")
    ] = None
    allow_canary: Annotated[bool, about("Let the canary's wheels go to Azure.")] = False
