"""Where our own files live."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent.parent


def home() -> Path:
    """The folder for downloads, tools, checkouts and caches. It may not exist yet."""
    if named := os.environ.get("JAX_WHEELS_HOME"):
        return Path(named).expanduser().resolve()
    return platformdirs.user_cache_path("jax-wheels", appauthor=False, opinion=False)


def shipped(name: str) -> Path:
    """A folder that lies at the top of a checkout, and inside the package once installed."""
    installed = PACKAGE / name
    return installed if installed.is_dir() else PACKAGE.parent / name


def venv_python(venv: Path, *, windows: bool = os.name == "nt") -> Path:
    return venv / "Scripts" / "python.exe" if windows else venv / "bin" / "python"
