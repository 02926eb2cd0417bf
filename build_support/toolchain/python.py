"""The target Python, and isolated environments made from it."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from build_support.base import console, environment, files, process
from build_support.base.errors import Error, UsageError
from build_support.base.paths import venv_python
from build_support.base.text import read_text
from build_support.base.versions import numbers
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain import conda, probe, store
from build_support.toolchain.tool import Tool

_QUESTION = """
import json, os, platform, sys, sysconfig
print(json.dumps({
    "version": platform.python_version(),
    "series": "%d.%d" % sys.version_info[:2]
        + ("t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""),
    "native": sys.implementation.name == "cpython" and sys.maxsize > 2**32
        and not sysconfig.get_platform().startswith(("mingw", "cygwin", "msys")),
    "headers": os.path.isfile(os.path.join(sysconfig.get_paths()["include"], "Python.h")),
    "base": getattr(sys, "_base_executable", sys.executable),
}))
"""
_OLDEST_FOR_VIRTUALENV = (3, 10)
# Any other setting of pip's may say where packages come from, and uv would not follow it.
_HARMLESS_PIP_SETTING = re.compile(
    r"[^=]*\.(default-timeout|timeout|retries|disable-pip-version-check|progress-bar|no-input"
    r"|config-file|(no-)?cache-dir|root-user-action|break-system-packages|require-virtualenv)="
)


@dataclass(frozen=True)
class _Interpreter:
    version: str
    series: str
    native: bool
    headers: bool
    base: str  # Itself, or the one that its virtual environment was made from.


def find(needs: Needs, settings: Settings) -> Tool:
    if settings.python_path:
        return _named(settings.python_path, needs, "python-path")
    if settings.conda_env:
        return _named(_conda_python(settings.conda_env), needs, "conda-env")
    for path, origin in _candidates(needs.python):
        if (found := _inspect(path)) and not _flaw(found, needs):
            # A virtual environment may be gone by the next build; its base stays.
            return _tool(Path(found.base) if Path(found.base).is_file() else path, found, origin)
    return _from_conda_forge(needs, settings)


def _inspect(path: Path) -> _Interpreter | None:
    answer = probe.ask(path, "-I", "-B", "-c", _QUESTION)
    try:
        return _Interpreter(**json.loads((answer or "").splitlines()[-1]))
    except (IndexError, TypeError, ValueError):
        return None


def _flaw(found: _Interpreter, needs: Needs) -> str | None:
    if found.series != needs.python:
        return f"is Python {found.series}, and this cell needs {needs.python}"
    if not found.native:
        return "is not a standard 64-bit CPython"
    if needs.python_headers and not found.headers:
        return f"has no Python.h (on Debian and Ubuntu it is in python{needs.python}-dev)"
    return None


def _tool(path: Path, found: _Interpreter, origin: str) -> Tool:
    dlls = path.parent / "Library" / "bin"  # Where conda on Windows keeps OpenSSL and the like.
    bin_dirs = (dlls,) if dlls.is_dir() else ()
    return Tool(version=found.version, path=path, origin=origin, bin_dirs=bin_dirs)


def _named(path: Path, needs: Needs, setting: str) -> Tool:
    found = _inspect(path)
    flaw = _flaw(found, needs) if found else "is not a Python 3 that runs"
    if flaw or not found:
        raise UsageError(
            f"{path}, from `{setting}`, {flaw if path.exists() else 'does not exist'}.",
            f"Name another, or leave `{setting}` out to have Python {needs.python} found or "
            "installed.",
        )
    return _tool(path, found, f"named by {setting}")


def _in_prefix(prefix: Path) -> Path:
    return prefix / "python.exe" if os.name == "nt" else prefix / "bin" / "python"


def _conda_python(name: str) -> Path:
    for prefix in (Path(name).expanduser(), *_conda_prefixes(name)):
        if _in_prefix(prefix).is_file():
            return _in_prefix(prefix).absolute()
    raise UsageError(
        f"No conda environment `{name}` with a Python in it was found.",
        "Give its folder as `conda-env`; `conda env list` shows it.",
    )


def _conda_prefixes(name: str) -> Iterator[Path]:
    """Where conda, mamba and micromamba would keep an environment of that name."""
    user = Path.home()
    programs = [*probe.from_variables("CONDA_EXE"), *probe.on_path("conda|mamba")]
    roots = [
        *(program.resolve().parent.parent for program in programs),
        *probe.from_variables("MAMBA_ROOT_PREFIX", "CONDA"),
        *(user / root for root in ("miniforge3", "miniconda3", "anaconda3", "micromamba")),
        user / ".local" / "share" / "mamba",
        user / ".conda",
    ]
    for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders = filter(None, os.environ.get(variable, "").split(os.pathsep))
        yield from (Path(folder) / name for folder in folders)
    yield from (root if name == "base" else root / "envs" / name for root in roots)
    known = probe.from_variables("CONDA_PREFIX")
    with suppress(Error):
        known += map(Path, read_text(user / ".conda" / "environments.txt").splitlines())
    yield from (prefix for prefix in known if prefix.name == name)


def _candidates(series: str) -> Iterator[tuple[Path, str]]:
    number = series.removesuffix("t")
    yield Path(sys.executable), "the running Python"
    for pattern in (f"python{re.escape(series)}", "python3?"):
        # Windows' app aliases open the Store or install a Python; `py` lists the real ones.
        paths = (path for path in probe.on_path(pattern) if "WindowsApps" not in path.parts)
        yield from ((path, "found on PATH") for path in paths)
    pyenv = [*probe.from_variables("PYENV_ROOT"), Path.home() / ".pyenv"]
    for root in probe.distinct([*pyenv, Path.home() / ".pyenv" / "pyenv-win"]):
        for prefix in probe.newest_first(root.glob(f"versions/{number}*")):
            yield _in_prefix(prefix), "found in pyenv"
    for launcher in probe.on_path("py") if os.name == "nt" else ():
        listing = probe.ask(launcher, "-0p") or ""
        for path in re.findall(rf"(?im)^.*?{re.escape(number)}\D.*?([a-z]:\\.*\.exe)", listing):
            yield Path(path), "found by the py launcher"
    data = [*probe.from_variables("XDG_DATA_HOME", "APPDATA"), Path.home() / ".local" / "share"]
    stores = [*probe.from_variables("UV_PYTHON_INSTALL_DIR"), *(d / "uv" / "python" for d in data)]
    for root in probe.distinct(stores):
        for prefix in probe.newest_first(root.glob(f"cpython-{number}*")):
            yield _in_prefix(prefix), "found in uv"


def _from_conda_forge(needs: Needs, settings: Settings) -> Tool:
    prefix = store.folder(f"python-{needs.python}")
    path, origin = _in_prefix(prefix), "from conda-forge"
    digits = needs.python.replace(".", "")
    build = f"*_cp{digits}" if numbers(needs.python) >= (3, 13) else "*_cpython"

    def install() -> Tool:
        conda.install(
            prefix,
            [f"python {needs.python.removesuffix('t')}.* {build}"],
            settings.conda_mirror,
            instead=f"Install Python {needs.python} yourself, and name it with `python-path`.",
        )
        if found := _inspect(path):
            return _tool(path, found, origin)
        raise Error(f"{path} does not run.", f"Delete {prefix}, and run again.")

    if prefix.exists() and (found := _inspect(path)):
        return _tool(path, found, origin)
    return Tool(version=needs.python, path=path, origin=origin, install=install)


def create_environment(python: Path, venv: Path, requirements: Sequence[str]) -> Path:
    """Make `venv`, a folder of ours, hold pip and the requirements. Returns its Python."""
    found = _inspect(python)
    if not found:
        raise Error(f"{python} is not a Python 3 that runs.", "Name another with `python-path`.")
    inputs = json.dumps([str(python), found.version, str(venv.absolute()), *requirements]).encode()
    stamp, inner = venv / "jax-wheels.json", venv_python(venv)
    with files.locked(venv):
        if inner.exists() and stamp.exists() and stamp.read_bytes() == inputs:
            return inner
        files.remove(stamp)
        files.remove(venv)
        _create(python, found, venv)
        if requirements:
            _install(inner, requirements)
        files.write_atomically(stamp, inputs)
    return inner


def _create(python: Path, found: _Interpreter, venv: Path) -> None:
    command: process.Command = [python, "-I", "-m", "venv"]
    if numbers(found.series) >= _OLDEST_FOR_VIRTUALENV:
        seed = ["--pip=embed", "--no-setuptools", "--no-periodic-update"]
        command = [sys.executable, "-m", "virtualenv", "--python", python, *seed]
    process.check(
        [*command, venv],
        env=environment.merged(environment.inherited(also=["PYTHONPATH"])),
        failure=f"Cannot make an environment from {python}",
        fix="Name another interpreter with `python-path`.",
    )


def _install(python: Path, requirements: Sequence[str]) -> None:
    console.say(f"Installing {' '.join(requirements)}")
    env = environment.merged(environment.inherited())
    pip: list[str | Path] = [python, "-m", "pip", "--disable-pip-version-check", "--no-input"]
    if uv := shutil.which("uv"):
        configured = process.capture([*pip, "config", "list"], env=env).stdout.splitlines()
        if all(map(_HARMLESS_PIP_SETTING.match, configured)):
            command: process.Command = [uv, "pip", "install", "--python", python, *requirements]
            if process.capture(command, env=env).code == 0:
                return  # Otherwise pip has a go: it trusts more certificates than uv does.
    process.check(
        [*pip, "install", *requirements],
        env=env,
        failure="Cannot install the requirements",
        fix="Check pip's index, proxy and certificate settings: `pip config list`.",
    )
