"""The `explain` command."""

import sys
from pathlib import Path

import click

from build_support.base import console


@click.command()
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def explain(log: str, as_json: bool) -> None:
    """Say why a build failed. LOG is its log file, or - for standard input."""
    from build_support.explain import explain_file, explain_stream

    found = explain_stream(sys.stdin.buffer) if log == "-" else explain_file(Path(log))
    if as_json:
        fields = ("known", "name", "cause", "fix", "evidence")
        console.result_json({name: getattr(found, name) for name in fields})
    else:
        console.result(str(found))
