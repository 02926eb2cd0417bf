"""Lets the noxfile run where only nox is installed. It imports nothing that nox does not bring.

nox can do this itself, from a script block. But it then runs pip on every call, and pip writes
to standard output, which must hold nothing but our JSON.
"""

import hashlib
import os
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from build_support.base import console, files, process
from build_support.base.errors import Error
from build_support.base.paths import venv_python


def restart_with_dependencies(checkout: Path) -> None:
    """If a dependency is missing, start nox again in an environment that has them all."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    if all(map(_is_installed, project["dependencies"])):
        return
    nox = f"nox=={metadata.version('nox')}"
    extras = project["optional-dependencies"]
    wanted = [nox, *project["dependencies"], *extras["entra"], *extras["s3"]]
    name = hashlib.sha256(repr((wanted, sys.version, checkout)).encode()).hexdigest()[:8]
    venv = checkout / ".nox" / f"jax-wheels-{name}"
    if Path(sys.prefix) == venv:
        sys.exit(f"error: {venv} lacks a dependency.\nDelete that folder, and run again.")
    try:
        _fill(venv, wanted)
    except Error as error:
        sys.exit(f"error: {error}")
    # nox has already moved to the noxfile's folder, from where a relative name would be wrong.
    command = [str(venv_python(venv)), "-m", "nox", *sys.argv[1:]]
    end = command.index("--") if "--" in command else len(command)
    command.insert(end, f"--noxfile={checkout / 'noxfile.py'}")
    if sys.platform == "win32":  # Windows cannot replace a running process.
        sys.exit(process.attach(command, env=os.environ, cwd=checkout))
    os.execv(command[0], command)


def _is_installed(line: str) -> bool:
    requirement = Requirement(line)
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def _fill(venv: Path, requirements: list[str]) -> None:
    with files.locked(venv):
        if (venv / "complete").exists() and venv_python(venv).exists():
            return
        console.say(f"Installing the dependencies of jax-wheels into {venv}, once")
        files.remove(venv)
        failure, fix = "That failed", "Check pip's index, proxy and certificate settings."
        process.check([sys.executable, "-m", "virtualenv", venv], failure=failure)
        # Without -I, pip would skip the packages that happen to be on PYTHONPATH.
        pip = [str(venv_python(venv)), "-I", "-m", "pip", "install", *requirements]
        process.check(pip, failure=failure, fix=fix)
        (venv / "complete").touch()
