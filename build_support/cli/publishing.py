"""The commands that make and look after an index."""

import gc
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from build_support.base import console
from build_support.base.errors import Error, UsageError
from build_support.base.text import human_size
from build_support.cli.options import Callback, with_settings
from build_support.config.index import CHANNEL_NAME, RELEASES, UNSTABLE
from build_support.config.settings import Settings

if TYPE_CHECKING:
    from build_support.index.publish import Publication

STORE = ["index.to", "index.channel", "index.account-url", "index.credential"]
_PAGES = ["index.base-url", "index.web-url", "index.url-mode", "index.templates", "index.private"]
_MOST_LINES = 100

_wheels = click.argument("wheels", nargs=-1, required=True, metavar="VERSION|WHEEL...")
variant_option = click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="Only here, such as cuda121."
)
_dry_run = click.option("--dry-run", is_flag=True, help="Check and show, but change nothing.")


def _channel_name(context: click.Context, option: click.Parameter, text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(CHANNEL_NAME, name):
        raise UsageError(
            f"`{option.opts[0]}` cannot be `{text}`.",
            "Give a channel's name, of a-z, 0-9 and single hyphens. `--to` names the store.",
        )
    return name


def _channel_option(
    flag: str, name: str, default: str, role: str
) -> Callable[[Callback], Callback]:
    help = f"The channel to copy {role}. Default: {default}."
    return click.option(
        flag, name, default=default, metavar="NAME", callback=_channel_name, help=help
    )


@click.command(
    "publish",
    epilog="""\b
Examples:
  jax-wheels publish --to site
  jax-wheels publish dist --to s3://wheels/jax --channel lab --private""",
)
@click.argument("folder", required=False, metavar="[DIR]", type=click.Path(path_type=Path))
@_dry_run
@with_settings(*STORE, *_PAGES, "index.allow-canary")
def publish_command(settings: Settings, folder: Path | None, dry_run: bool) -> None:
    """Upload DIR/<variant>/*.whl and render the index.

    DIR is `dist` by default. If there is none, render what the store holds.
    """
    from build_support.index.publish import publish

    # A large index is many small objects that all stay alive, so collecting often is wasted time.
    gc.set_threshold(200_000)
    if folder is None and settings.out.exists():
        folder = settings.out
    if folder is None:
        console.say(f"There is no {settings.out}, so only the pages are brought up to date")
    _report(publish(settings.index, folder, dry_run=dry_run), dry_run)


@click.command(
    "promote",
    epilog="""\b
Examples:
  jax-wheels promote 0.6.2 --variant cuda129
  jax-wheels promote 0.6.2 --from lab --into releases --dry-run""",
)
@_wheels
@variant_option
@_channel_option("--from", "source", UNSTABLE, "from")
@_channel_option("--into", "target", RELEASES, "into")
@_dry_run
@with_settings(*STORE, *_PAGES)
def promote_command(
    settings: Settings,
    wheels: Sequence[str],
    variants: Sequence[str],
    source: str,
    target: str,
    dry_run: bool,
) -> None:
    """Copy whole wheel sets from one channel to another.

    Name a version, or any wheel of a set; `*` matches anything. `--channel` has no effect.
    """
    from build_support.index.promote import promote

    done = promote(settings.index, wheels, variants, dry_run, source=source, target=target)
    _report(done, dry_run)


@click.command(
    "yank",
    epilog="""\b
Examples:
  jax-wheels yank 0.6.2 --reason "wrong results" --channel releases
  jax-wheels yank 0.6.2 --undo""",
)
@_wheels
@variant_option
@click.option("--reason", default="", help="Shown by installers and on the page.")
@click.option("--undo", is_flag=True, help="Offer the wheels again.")
@_dry_run
@with_settings(*STORE, *_PAGES)
def yank_command(
    settings: Settings,
    wheels: Sequence[str],
    variants: Sequence[str],
    reason: str,
    undo: bool,
    dry_run: bool,
) -> None:
    """Withdraw wheels, so that only an exact pin installs them.

    Name a version or a wheel; `*` matches anything.
    """
    from build_support.index.stores import destination
    from build_support.index.yank import yank

    done = yank(settings.index, wheels, variants, None if undo else reason, dry_run=dry_run)
    verbs = ("would restore", "would yank") if dry_run else ("restored", "yanked")
    for path in done.changed:
        console.result(f"{verbs[not undo]}  {path}")
    for path in done.unchanged:
        console.result(f"{'was not yanked' if undo else 'already yanked'}  {path}")
    for channel, paths in done.elsewhere.items():
        again = ["jax-wheels", "yank", *paths, *(["--reason", reason] if reason else [])]
        again += ["--to", str(destination(settings.index)), "--channel", channel]
        console.warn(
            f"`{channel}` still offers {len(paths)} of these wheel(s). To withdraw them there:\n"
            f"  {console.command_line(again)}"
        )


@click.command(
    "prune",
    epilog="""\b
Examples:
  jax-wheels prune --keep 14
  jax-wheels prune --keep 14 --yes""",
)
@click.option("--keep", type=click.IntRange(1), required=True, metavar="N", help="Nights to keep.")
@click.option("--yes", is_flag=True, help="Delete. Without it, only show the plan.")
@with_settings(*STORE, *_PAGES)
def prune_command(settings: Settings, keep: int, yes: bool) -> None:
    """Delete all but the newest N nightlies of each variant."""
    from build_support.index.prune import prune

    doomed = prune(settings.index, keep, act=yes)
    for entry in doomed:
        console.result(f"{'deleted' if yes else 'would delete'}  {entry.path}")
    total = f"{len(doomed)} wheel(s), {human_size(sum(entry.size for entry in doomed))}."
    console.result(total if yes or not doomed else f"{total} Add --yes to delete them.")


@click.command(
    "check",
    epilog="""\b
Examples:
  jax-wheels check --deep
  jax-wheels check --to azure --private""",
)
@click.option("--deep", is_flag=True, help="Also read every wheel, and compare its SHA-256.")
@click.option("--repair", is_flag=True, help="First rewrite the pages and what else we can.")
@with_settings(*STORE, *_PAGES)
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


def _report(done: "Publication", dry_run: bool) -> None:
    verb = "would add" if dry_run else "added"
    lines = [f"{verb}  {path}" for path in done.added]
    lines += [f"already there  {path}" for path in done.skipped]
    lines += [f"pruned, so passed over  {path}" for path in done.pruned]
    if dry_run or len(lines) <= _MOST_LINES:
        for line in lines:
            console.result(line)
    counts = f"{verb} {len(done.added)}, {len(done.skipped)} already there"
    counts += f", {len(done.pruned)} passed over" if done.pruned else ""
    console.result(f"{done.location}: {counts}.")
    for note in done.notes:
        console.say(f"note: {note}")
    if done.page:
        console.result("\n  ".join([f"Install commands: {done.page}", *done.install]))
