"""How a step talks to GitHub's runner. Anywhere else, only warnings show."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from build_support.base import console
from build_support.base.secrets import redact
from build_support.builder.display import GitHubActions

SET_UP_AZURE = (
    "Add the repository secret AZURE_STORAGE_CONNECTION_STRING, or for OIDC the variables "
    "AZURE_ACCOUNT_URL, AZURE_CLIENT_ID and AZURE_TENANT_ID."
)


def set_outputs(**values: str | int | bool) -> None:
    texts = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in values.items()}
    _assign("GITHUB_OUTPUT", texts)


def export(variables: Mapping[str, str]) -> None:
    """Set variables for this process, and for the job's later steps."""
    os.environ.update(variables)
    _assign("GITHUB_ENV", variables)


def summarize(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", f"\n{redact(markdown)}\n")


def warn(text: str) -> None:
    """In Actions, it also shows on the run's page."""
    (GitHubActions().warn if os.environ.get("GITHUB_ACTIONS") == "true" else console.warn)(text)


def _assign(file: str, values: Mapping[str, str]) -> None:
    end = uuid.uuid4().hex  # No value can end itself early, and so set another.
    _append(file, "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items()))


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)
