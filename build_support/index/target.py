"""From settings to a store."""

from pathlib import Path

from build_support.base import console
from build_support.base.errors import UsageError
from build_support.config import azure_account
from build_support.config.index import Channel, IndexSettings
from build_support.index.folder import FolderStore
from build_support.index.store import Store

AZURE = "azure"


def destination(settings: IndexSettings) -> str | None:
    """`azure` or a folder. In CI a default folder would vanish with the runner, so it has none."""
    if settings.to:
        return AZURE if settings.to.lower() == AZURE else settings.to
    if azure_account.is_configured(settings):
        return AZURE
    return None if console.in_ci() else "site"


def folder_of(settings: IndexSettings) -> Path | None:
    """The folder that holds the channels, or None for Azure."""
    to = destination(settings)
    if to is None:
        raise UsageError(
            "This is CI, and no Azure credentials are set, so there is no index to use.",
            f"Set {azure_account.CONNECTION_STRING} or `index.account-url`, or give `--to FOLDER`.",
        )
    if to == AZURE:
        return None
    if "://" in to or "accountkey=" in to.lower():
        raise UsageError(
            "`--to` takes a folder or the word `azure`, not an address.",
            f"Give `--to azure`, and set {azure_account.CONNECTION_STRING} or `index.account-url`.",
        )
    folder = Path(to).expanduser().resolve()
    if folder.is_file():
        raise UsageError(f"{folder} is a file.", "Give `--to` a folder.")
    return folder


def open_store(settings: IndexSettings, channel: Channel | None = None) -> Store:
    """Creates nothing."""
    if folder := folder_of(settings):
        return FolderStore(folder / (channel or settings.channel))
    from build_support.index.azure import AzureStore

    return AzureStore(azure_account.service(settings), channel or settings.channel)
