"""Where our own files live."""

import os
from pathlib import Path

import platformdirs

from build_support.base.errors import UsageError

PACKAGE = Path(__file__).resolve().parent.parent


def home() -> Path:
    """The folder for downloads, tools, checkouts and caches. It may not exist yet."""
    if named := os.environ.get("JAX_WHEELS_HOME"):
        return Path(named).expanduser().resolve()
    return platformdirs.user_cache_path("jax-wheels", appauthor=False, opinion=False)


def require_users_folder() -> None:
    """In a container, the user id may have no passwd entry, and so `~` no meaning."""
    if os.path.expanduser("~") == "~":  # noqa: PTH111 - Path's raises.
        if not os.environ.get("JAX_WHEELS_HOME"):
            raise UsageError(
                "This user has no home folder.", "Set HOME or JAX_WHEELS_HOME to a folder of yours."
            )
        os.environ["HOME"] = str(home() / ".user")


def shipped(name: str) -> Path:
    """A folder that lies at the top of a checkout, and inside the package once installed."""
    installed = PACKAGE / name
    return installed if installed.is_dir() else PACKAGE.parent / name


def venv_python(venv: Path, *, windows: bool = os.name == "nt") -> Path:
    return venv / "Scripts" / "python.exe" if windows else venv / "bin" / "python"
