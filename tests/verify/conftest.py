import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from build_support.base.paths import venv_python
from tests.support.tools import cached, official_wheel
from tests.wheels.conftest import libraries, sets  # noqa: F401
from tests.wheels.libraries import compile_library

# All of NVIDIA's libraries would be 1.5 GB. These are the ones that show a mismatch.
WHEELS = """
    jaxlib==0.6.2 jax-cuda12-plugin==0.6.2 jax-cuda12-pjrt==0.6.2
    nvidia-cuda-runtime-cu12==12.4.127 nvidia-cusparse-cu12==12.3.1.170
    nvidia-nvjitlink-cu12==12.4.127
"""


@pytest.fixture(scope="session")
def python():
    """The Python of an environment that plain pip has made from PyPI's wheels. Do not change it."""

    def make(folder):
        subprocess.run([sys.executable, "-m", "virtualenv", "-q", folder], check=True)
        pip = [venv_python(folder), "-m", "pip", "install", "-q", "--no-compile"]
        subprocess.run([*pip, "jax==0.6.2", *map(official_wheel, WHEELS.split())], check=True)
        subprocess.run([venv_python(folder), "-c", "import jax.numpy"], check=True)  # For its .pyc.

    return venv_python(cached("cuda-environment-1", make))


@pytest.fixture
def unpack(tmp_path):
    """Unpacks wheels into a folder which, on PYTHONPATH, adds them to an environment."""

    def run(*wheels):
        for wheel in wheels:
            with zipfile.ZipFile(
                wheel if isinstance(wheel, Path) else official_wheel(wheel)
            ) as zip:
                zip.extractall(tmp_path / "more")
        return tmp_path / "more"

    return run


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """The folder of a stand-in for NVIDIA's driver."""
    folder = tmp_path_factory.mktemp("driver")
    compile_library(folder / "libcuda.so.1", Path(__file__).with_name("driver.c").read_text())
    return folder
