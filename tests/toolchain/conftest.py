import os

import pytest

from build_support.toolchain import compiler, cuda, cudnn
from tests.support.tools import CACHE


@pytest.fixture(autouse=True)
def _no_surroundings(monkeypatch):
    """The finders see no toolkit of this machine's."""
    monkeypatch.setattr(cuda, "_USUAL", ())
    monkeypatch.setattr(cudnn, "_USUAL", ())
    monkeypatch.setattr(compiler, "_SIDE_BY_SIDE", ())
    for name in list(os.environ):
        if name.startswith(("CUDA_", "CUDNN_")) or name.upper() == "PROGRAMFILES":
            monkeypatch.delenv(name)


@pytest.fixture
def shared_home(monkeypatch):
    """The home that keeps real tools between test runs."""
    monkeypatch.setenv("JAX_WHEELS_HOME", str(CACHE / "home"))


@pytest.fixture
def path(tmp_path, monkeypatch):
    """An empty folder that is all of PATH."""
    folder = tmp_path / "path"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder
