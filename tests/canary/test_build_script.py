"""The canary's build.py, up to Bazel and after it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.tools import ROOT

CUDA = ["--enable_cuda", "--cuda_path=toolkit"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

# Records its call, and writes a file that is no library in the place of each target.
BAZEL = """\
#!/bin/sh
echo "$@" >> calls
for word; do case $word in //*)
  folder=${word%:*}; mkdir -p bazel-bin/$folder
  for ending in so dylib; do echo $word > bazel-bin/$folder/lib${word#*:}.$ending; done;;
esac; done
"""


@pytest.fixture
def canary(tmp_path):
    folder = shutil.copytree(ROOT / "build_support" / "canary", tmp_path / "a canary")
    (folder / "bazel").write_text(BAZEL)
    (folder / "bazel").chmod(0o755)
    return folder


def build(canary, *options, expect=0, **env):
    command = [sys.executable, "build/build.py", "--bazel_path=./bazel", *options]
    env = {**os.environ, "JAXLIB_RELEASE": "1", "JAXLIB_NIGHTLY": "", **env}
    done = subprocess.run(command, cwd=canary, env=env, capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return done


def test_it_takes_the_options_of_jax_0_4_25(canary):
    options = json.loads((ROOT / "tests/data/build_options.json").read_text())["0.4.24"][""]
    usage = build(canary, "build", "--help").stdout.partition("\n\n")[0]
    assert set(re.findall(r"--\w+", usage)) == set(options)


@pytest.mark.parametrize(
    "options", [["--enable_cuda"], ["--build_gpu_plugin"], ["--enable_rocm"], ["--editable"]]
)
def test_what_it_cannot_build_is_refused(canary, options):
    build(canary, *options, expect=2)


def test_the_rc_file_holds_paths_as_they_are_and_options_last(canary):
    toolkit = canary / "CUDA #12 (x86)"
    options = [f"--cuda_path={toolkit}", "--bazel_options=--jobs=3", "--configure_only"]
    build(canary, "--enable_cuda=true", "--build_gpu_plugin", *options)
    text = (canary / ".jax_configure.bazelrc").read_text(encoding="utf-8")
    lines = [shlex.split(line, comments=True) for line in text.splitlines()]
    assert ["build", f"--repo_env=CUDA_TOOLKIT_PATH={toolkit.resolve().as_posix()}"] in lines
    assert lines[-1] == ["build", "--jobs=3"]


@posix_only
@pytest.mark.parametrize(
    ("options", "projects"),
    [
        ([], "lib"),
        ([*CUDA, "--build_gpu_plugin"], "_cuda12_pjrt _cuda12_plugin lib"),
        ([*CUDA, "--build_cuda_kernel_plugin"], "_cuda12_plugin"),
        ([*CUDA, "--build_cuda_pjrt_plugin", "--gpu_plugin_cuda_version=13"], "_cuda13_pjrt"),
        ([*CUDA, "--build_cuda_pjrt_plugin", "--build_gpu_plugin"], "_cuda12_pjrt _cuda12_plugin"),
    ],
)
def test_one_bazel_call_makes_the_wheels_that_were_asked_for(canary, options, projects):
    build(canary, "--bazel_startup_options=--batch", *options)
    made = sorted(wheel.name.split("-")[:2] for wheel in (canary / "dist").iterdir())
    assert made == [[f"canary{project}", "1.0.0"] for project in projects.split()]
    [call] = (canary / "calls").read_text().splitlines()
    assert call.startswith("--batch build ")


@posix_only
@pytest.mark.parametrize("env", [{"JAXLIB_RELEASE": ""}, {"JAXLIB_NIGHTLY": "1"}])
def test_the_plugin_pins_its_own_dated_version(canary, env):
    build(canary, *CUDA, "--build_cuda_kernel_plugin", "--output_path=out", **env)
    [wheel] = (canary / "out").iterdir()
    version = wheel.name.split("-")[1]
    assert re.fullmatch(r"1\.0\.0\.dev20\d{6}", version)
    metadata = zipfile.Path(wheel, f"canary_cuda12_plugin-{version}.dist-info/METADATA")
    assert f"Requires-Dist: canary-cuda12-pjrt=={version}\n" in metadata.read_text()


@posix_only
def test_a_failure_of_bazel_leaves_no_wheel(canary):
    (canary / "bazel").write_text("#!/bin/sh\nexit 37\n")
    assert "37" in build(canary, expect=1).stderr
    assert not (canary / "dist").exists()


@posix_only
def test_sound_wheels_with_broken_libraries_fail_the_check_of_every_part(canary, tmp_path):
    build(canary, *CUDA, "--build_gpu_plugin")
    for wheel in (canary / "dist").iterdir():
        subprocess.run([sys.executable, "-m", "wheel", "unpack", wheel], check=True)  # Hashes.
    path = os.pathsep.join(map(str, tmp_path.glob("canary*-1.0.0")))
    command = [sys.executable, "-m", "canarylib"]
    done = subprocess.run(command, env={"PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 1
    assert [line.split(": ")[:2] for line in done.stdout.splitlines()] == [
        ["fail", part]
        for part in ("canarylib", "canary_cuda12_pjrt", "CUDA 12 kernel", "canary_cuda12_plugin")
    ]
