import subprocess
import sys
import time

import pytest

from build_support.toolchain import installs
from tests.support.tools import ROOT

INSTALLER = """
import pathlib, sys, time
from build_support.toolchain import installs

def fill(draft):
    (draft / "first").touch()
    with open(sys.argv[1], "a") as log:
        log.write("x")
    time.sleep(float(sys.argv[2]))
    (draft / "last").touch()

installs.install(installs.folder("tool"), fill)
assert (installs.folder("tool") / "last").exists()
"""


def installer(log, seconds):
    return subprocess.Popen([sys.executable, "-c", INSTALLER, log, str(seconds)], cwd=ROOT)


def test_two_builds_at_once_install_once(tmp_path):
    children = [installer(tmp_path / "log", 1) for _ in range(2)]
    assert [child.wait() for child in children] == [0, 0]
    assert (tmp_path / "log").read_text() == "x"


def test_a_killed_install_is_never_taken_for_a_tool(tmp_path):
    child = installer(tmp_path / "log", 600)
    while not (tmp_path / "log").exists() and child.poll() is None:
        time.sleep(0.02)
    child.kill()
    child.wait()
    assert not installs.folder("tool").exists()
    installs.install(installs.folder("tool"), lambda draft: (draft / "fresh").touch())
    assert [path.name for path in installs.folder("").glob("*/*")] == ["fresh"]


def test_a_failed_install_leaves_no_folder():
    with pytest.raises(ZeroDivisionError):
        installs.install(installs.folder("tool"), lambda draft: 1 / 0)
    assert not [path for path in installs.folder("").iterdir() if path.is_dir()]
