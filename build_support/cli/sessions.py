"""What the nox sessions call."""

import argparse
import atexit
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from build_support.base import console
from build_support.base.errors import Error
from build_support.cli import main
from build_support.config.load import load_settings
from build_support.plan.cells import matrix

if TYPE_CHECKING:
    import nox


# The exit codes of the sessions that failed.
_failures: list[int] = []


def cells() -> list[tuple[str, str]]:
    """nox asks before any session runs, so `--config` is picked out of its command line."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", type=Path)
    named, _ = parser.parse_known_args([word for word in sys.argv[1:] if word != "--"])
    try:
        return matrix(load_settings(named.config))
    except Error as error:
        console.say(f"error: {error}")
        sys.exit(error.exit_code)


def run(session: "nox.Session", *command: str) -> None:
    """Run a command, and make its exit code nox's, which would otherwise be 1 for any failure."""
    code = main([*command, *session.posargs])
    if not code:
        return
    _failures.append(code)
    if code not in (1, 2):
        sys.exit(code)  # Time is up, or the user interrupted: no further session may start.
    atexit.register(_exit_as_the_worst)  # The other sessions still run.
    session.error(f"jax-wheels exited with {code}")


def _exit_as_the_worst() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(max(_failures))
