"""Uploads wheels to a PyPI-style server. twine reads its TWINE_* variables itself."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from build_support.base import console, environment, process, secrets
from build_support.base.errors import Error

SERVER = "TWINE_REPOSITORY_URL"

# twine's --skip-existing works only with PyPI, and every other server has its own words.
_ALREADY_THERE = re.compile(
    r"HTTPError: 409 "  # pypiserver, devpi, Azure Artifacts
    r"|already exists?"
    r"|already been taken"  # GitLab
    r"|updating asset|cannot be updated"  # Nexus
    r"|overwrite artifact",  # Artifactory
    re.IGNORECASE,
)


def upload(wheels: Iterable[Path]) -> None:
    secrets.remember(os.environ.get("TWINE_PASSWORD", ""))
    options = ["--non-interactive", "--disable-progress-bar", "--verbose"]
    env = environment.merged(environment.inherited(["TWINE_*"]), {"COLUMNS": "1000"})
    # A PJRT goes ahead of the plugin that pins it.
    for wheel in sorted(wheels, key=lambda path: ("plugin" in path.name, path.name)):
        done = process.capture(["twine", "--no-color", "upload", *options, wheel], env=env)
        said = f"{done.stdout}\n{done.stderr}".strip()
        if done.code and not _ALREADY_THERE.search(said):
            last = "\n  ".join(line.strip() for line in said.splitlines()[-10:])
            raise Error(
                f"twine cannot upload {wheel.name}:\n  {last}",
                f"Check {SERVER}, TWINE_USERNAME and TWINE_PASSWORD. PyPI itself refuses every "
                "version with a `+`.",
            )
        console.result(f"{'already there' if done.code else 'uploaded'}  {wheel.name}")
