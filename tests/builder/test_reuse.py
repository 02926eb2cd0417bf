"""Nothing finished is lost or redone, and nothing stale is reused."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from build_support.base import files
from tests.builder.conftest import dist, make_toolkit
from tests.support.standin import runs
from tests.support.tools import ROOT, jax_wheels
from tests.toolchain.machine import script

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unverified")]
CELL = ["--python=3.11", "--cuda=12.1", "--jax=jax"]


def steps(cli, *options):
    return json.loads(cli("plan", "--json", *options).out)["cells"][0]["steps"]


def test_an_unchanged_rerun_starts_nothing(standin, cli, unverified):
    checkout = standin()
    cli("build", *CELL)
    cli("build", *CELL)
    assert [step["action"] for step in steps(cli, *CELL)] == ["reuse"] * 3
    assert (len(runs(checkout)), len(unverified)) == (1, 1)

    files.remove(Path("home"))  # A new machine, with the wheels handed on.
    cli("build", *CELL, "--out=dist")
    assert len(runs(checkout)) == 1
    cli("build", *CELL, "--force")
    files.remove(Path("dist"))
    cli("build", *CELL)
    assert (len(runs(checkout)), len(dist())) == (2, 3)


def test_separate_runs_share_jaxlib_and_pjrt(standin, cli):
    checkout = standin("0.10.2")
    for python, cuda in [("3.11", "12.9"), ("3.12", "12.9"), ("3.11", "13.0"), ("3.12", "cpu")]:
        cli("build", f"--python={python}", f"--cuda={cuda}", "--jax=jax")
    assert [run["argv"][1].removeprefix("--wheels=") for run in runs(checkout)] == [
        "jaxlib,jax-cuda-plugin,jax-cuda-pjrt",
        "jaxlib,jax-cuda-plugin",
        "jax-cuda-plugin,jax-cuda-pjrt",
    ]
    assert [len(dist(variant)) for variant in ("cuda129", "cuda130", "cpu")] == [5, 3, 1]
    first, second, _ = runs(checkout)
    assert (first["rc"], first["python"]) == (second["rc"], second["python"])


def test_plan_says_why_a_wheel_is_built_again(standin, cli, tmp_path):
    standin()
    cli("build", *CELL)
    reuse, build = steps(cli, *CELL, "--gpu-targets=sm_80")
    assert reuse["wheels"][0].startswith("jaxlib")
    assert build["reason"] == "the GPU targets changed since it was built"

    make_toolkit(tmp_path / "newer", "12.1", "9.2.0")
    reuse, build = steps(cli, *CELL, "--cuda-path=newer")
    assert build["reason"] == "it was built with cudnn 9.1.1, and this machine has 9.2.0"

    other = script(
        tmp_path / "other/gcc", f'{shutil.which("gcc")} "$@" | sed "s/MINOR__ .*/MINOR__ 77/"'
    )
    shutil.copy(other, other.with_name("g++"))
    (build,) = steps(cli, *CELL, f"--compiler-path={other}")
    assert "it was built with compiler gcc" in build["reason"]


def test_a_damaged_wheel_is_not_reused(standin, cli):
    standin()
    cli("build", *CELL)
    wheel = Path("dist/cuda121", dist()[0])
    whole = wheel.read_bytes()
    wheel.write_bytes(whole[:100])
    cli("build", *CELL)
    assert wheel.read_bytes() == whole


def test_a_failed_cell_does_not_hold_back_the_others(standin, cli):
    standin(fault="fail-3.12")
    said = cli("build", *CELL, "--python=3.12", "--cuda=cpu", expect=1).err
    assert "2 of 4 cells failed" in said
    assert (len(dist()), len(dist("cpu"))) == (3, 1)


def test_after_running_out_of_memory_it_goes_on_with_fewer_jobs(standin, cli):
    checkout = standin(fault="memory")
    cli("build", *CELL, "--jobs=4")
    assert [
        f"--jobs={n}\n" in run["rc"] for n, run in zip((4, 2, 1), runs(checkout), strict=True)
    ] == [True] * 3


def test_the_index_is_asked_before_compiling(standin, cli):
    checkout = standin()
    cli("build", *CELL)
    cli("publish", "--to=site")
    files.remove(Path("home"))
    files.remove(Path("dist"))

    said = cli("build", *CELL, "--gpu-targets=sm_80", expect=1).err
    assert "--build-tag 1" in said
    cli("build", *CELL, "--skip-published")
    assert (len(runs(checkout)), dist()) == (1, [])

    cli("build", "--python=3.12", *CELL[1:], "--skip-published")
    (pjrt,) = Path("dist").glob("*/*pjrt*")
    assert pjrt.read_bytes() == Path("site/unstable/cuda121", pjrt.name).read_bytes()
    cli("build", *CELL, "--gpu-targets=sm_80", "--build-tag=1")
    cli("publish", "--to=site")


def test_the_time_limit_exits_75(standin):
    checkout = standin(fault="hang")
    assert "again to go on" in jax_wheels("build", *CELL, "--time-limit=8s", expect=75).stderr
    assert not any(psutil.pid_exists(run["pid"]) for run in runs(checkout))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_children(stop, standin):
    checkout = standin(fault="hang")
    command = [sys.executable, "-m", "build_support", "build", *CELL]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}) as build:
        while not runs(checkout):
            assert build.poll() is None
            time.sleep(0.1)
        build.send_signal(stop)
        assert build.wait(60) == 130
    assert not psutil.pid_exists(runs(checkout)[0]["pid"])
