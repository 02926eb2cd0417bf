"""The commands that make and look after an index."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from build_support.base import console
from build_support.base.errors import Error, UsageError
from build_support.base.text import human_size
from build_support.cli.options import with_settings
from build_support.config.settings import Settings

if TYPE_CHECKING:
    from build_support.index.publish import Publication

_STORE = ["index.to", "index.channel", "index.account-url", "index.credential"]
_PAGES = ["index.base-url", "index.web-url", "index.url-mode", "index.templates"]
_MOST_LINES = 100

_wheels = click.argument("wheels", nargs=-1, required=True, metavar="VERSION|WHEEL...")
_variants = click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="Only here, such as cuda121."
)
_dry_run = click.option("--dry-run", is_flag=True, help="Check and show, but change nothing.")


@click.command("publish")
@click.argument("folder", required=False, metavar="[DIR]", type=click.Path(path_type=Path))
@_dry_run
@with_settings(*_STORE, *_PAGES, "index.allow-canary")
def publish_command(settings: Settings, folder: Path | None, dry_run: bool) -> None:
    """Upload DIR/<variant>/*.whl and render the index.

    DIR is `dist` by default. If there is none, render what the store holds.
    """
    from build_support.index.publish import publish

    if folder is None and settings.out.exists():
        folder = settings.out
    if folder is None:
        console.say(f"There is no {settings.out}, so only the pages are brought up to date")
    _report(publish(settings.index, folder, dry_run=dry_run), dry_run)


@click.command("promote")
@_wheels
@_variants
@_dry_run
@with_settings(*_STORE, *_PAGES)
def promote_command(
    settings: Settings, wheels: Sequence[str], variants: Sequence[str], dry_run: bool
) -> None:
    """Copy whole wheel sets from `unstable` to `releases`.

    Name a version, or any wheel of a set; `*` matches anything. `--channel` has no effect.
    """
    from build_support.index.upkeep import promote

    _report(promote(settings.index, wheels, variants, dry_run=dry_run), dry_run)


@click.command("yank")
@_wheels
@_variants
@click.option("--reason", default="", help="Shown by installers and on the page.")
@click.option("--undo", is_flag=True, help="Offer the wheels again.")
@with_settings(*_STORE, *_PAGES)
def yank_command(
    settings: Settings, wheels: Sequence[str], variants: Sequence[str], reason: str, undo: bool
) -> None:
    """Withdraw wheels, so that only an exact pin installs them.

    Name a version or a wheel; `*` matches anything.
    """
    from build_support.index.upkeep import yank

    for path in yank(settings.index, wheels, variants, None if undo else reason):
        console.result(f"{'restored' if undo else 'yanked'}  {path}")


@click.command("prune")
@click.option("--keep", type=click.IntRange(1), required=True, metavar="N", help="Nights to keep.")
@click.option("--yes", is_flag=True, help="Delete. Without it, only show the plan.")
@with_settings(*_STORE, *_PAGES)
def prune_command(settings: Settings, keep: int, yes: bool) -> None:
    """Delete all but the newest N nightlies of each variant."""
    from build_support.index.upkeep import prune

    doomed = prune(settings.index, keep, act=yes)
    for entry in doomed:
        console.result(f"{'deleted' if yes else 'would delete'}  {entry.path}")
    total = f"{len(doomed)} wheel(s), {human_size(sum(entry.size for entry in doomed))}."
    console.result(total if yes or not doomed else f"{total} Add --yes to delete them.")


@click.command("check")
@click.option("--deep", is_flag=True, help="Also read every wheel, and compare its SHA-256.")
@click.option("--repair", is_flag=True, help="First rewrite the pages and what else we can.")
@with_settings(*_STORE, *_PAGES)
def check_command(settings: Settings, deep: bool, repair: bool) -> None:
    """Compare an index's pages, catalog and files."""
    from build_support.index.check import check

    found = check(settings.index, deep=deep, repair=repair)
    for kind, lines in (("warning", found.warnings), ("error", found.errors)):
        for line in lines:
            console.result(f"{kind}: {line}.")
    if found.errors:
        raise Error(
            f"The index has {len(found.errors)} fault(s).",
            "Each line above says what to do. If a publish is under way, check again after it.",
        )
    console.result(f"Pages, catalog and files agree on {found.wheels} wheel(s).")


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@with_settings("index.to", "index.channel")
def serve_command(settings: Settings, port: int) -> None:
    """Serve a folder's index on this machine, until Ctrl-C."""
    from build_support.index.serve import serving
    from build_support.index.stores import open_store

    store = open_store(settings.index)
    if store.remote:
        raise UsageError("Azure serves its index itself.", "Give `--to FOLDER`.")
    with serving(Path(store.location).parent, port) as url, suppress(KeyboardInterrupt):
        console.result(f"{url}/{settings.index.channel}/index.html")
        while True:
            time.sleep(3600)


def _report(done: "Publication", dry_run: bool) -> None:
    verb = "would add" if dry_run else "added"
    lines = [f"{verb}  {path}" for path in done.added]
    lines += [f"already there  {path}" for path in done.skipped]
    if dry_run or len(lines) <= _MOST_LINES:
        for line in lines:
            console.result(line)
    console.result(f"{done.location}: {verb} {len(done.added)}, {len(done.skipped)} already there.")
    if done.page:
        console.result("\n  ".join([f"Install commands: {done.page}", *done.install]))
