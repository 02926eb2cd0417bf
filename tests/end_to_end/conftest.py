import os
import shutil
import subprocess
import sys

import pytest

from tests.support.standin import commit, git
from tests.support.tools import ROOT


def new_environment(folder, *requirements):
    subprocess.run([sys.executable, "-m", "virtualenv", "-q", folder], check=True)
    install = [folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile"]
    subprocess.run([*install, *requirements], check=True)
    return folder / "bin"


def run(command, cwd, home, expect=0):
    """As from a terminal in which nothing of this project is installed."""
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV", "CI")}
    env["JAX_WHEELS_HOME"] = str(home)
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=cwd, env=env, **merged)
    assert done.returncode == expect, done.stdout
    return done.stdout


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a commit, submodule links included."""
    folder = tmp_path_factory.mktemp("repository")
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    commit(folder)
    for name in ("jax", "xla"):
        pin = git(ROOT, "rev-parse", f":{name}")
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{pin},{name}")
    git(folder, "commit", "--quiet", "--message=Link the submodules")
    return folder
