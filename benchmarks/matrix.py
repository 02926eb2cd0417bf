"""The canary's matrix with real Bazel, beside a fresh build.py for each cell. Linux, with nginx.

Both sides run Bazel through a wrapper that asks for its execution log, so the counts are Bazel's
own. Tools are installed before the clock starts, except on the new machine.
"""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import JAX_WHEELS
from build_support.base import console, files
from build_support.base.paths import PACKAGE, home
from build_support.base.platforms import host_platform
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain.tool import Tool
from build_support.toolchain.tools import Toolchain
from tests.bazel.nginx import nginx_cache

PYTHONS, ANOTHER_PYTHON, CUDAS = ("3.11", "3.12", "3.13"), "3.10", ("12.1", "12.9")

_WRAPPER = """#!/bin/sh
[ "$1" = --version ] || echo >> {calls}
case " $* " in *" build "*) set -- "$@" --execution_log_json_file="$(mktemp -p {logs})";; esac
exec {bazel} "$@"
"""
# Bazel's server is a daemon. Adopting it (PR_SET_CHILD_SUBREAPER) puts its CPU time in ours.
_ADOPTER = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
command = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
try:
    while True:
        pid, status = os.wait()
        if pid == command:
            code = os.waitstatus_to_exitcode(status)
except ChildProcessError:
    sys.exit(code)
"""


@dataclass(frozen=True)
class Compile:
    command_and_inputs: int  # A hash.
    needs_python: bool
    runner: str


@dataclass(frozen=True)
class Case:
    name: str
    wall: float
    cpu: float
    bazel_calls: int
    compiles: list[Compile]

    @property
    def ran(self) -> list[Compile]:
        return [action for action in self.compiles if "cache hit" not in action.runner]

    @property
    def repeated(self) -> int:
        return len(self.ran) - len({action.command_and_inputs for action in self.ran})


class Bench:
    def __init__(self, folder: Path, bazel: Path) -> None:
        self.folder, self.bazel = folder, folder / "bazel"
        self._calls, self._logs = folder / "calls", folder / "logs"
        places = {"calls": self._calls, "logs": self._logs, "bazel": bazel}
        self.bazel.write_text(
            _WRAPPER.format(**{k: shlex.quote(str(v)) for k, v in places.items()})
        )
        self.bazel.chmod(0o755)

    def measure(self, name: str, argv: list[object], **options) -> Case:
        console.say(f"Measuring: {name}")
        self._calls.write_text("")
        files.remove(self._logs)
        self._logs.mkdir()
        command = [sys.executable, "-I", "-S", "-c", _ADOPTER, *map(str, argv)]
        started, before = time.perf_counter(), os.times()
        done = subprocess.run(command, capture_output=True, text=True, **options)
        wall, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        if done.returncode:
            raise SystemExit(f"{name} failed:\n{done.stdout}\n{done.stderr}")
        compiles = [action for log in self._logs.iterdir() for action in _compiles(log)]
        return Case(name, wall, cpu, self._calls.read_text().count("\n"), compiles)

    def baseline(self, tools: dict[tuple[str, str], dict[str, Tool]]) -> Case:
        """A new copy and output base for each cell, and no cache: one CI job for each."""
        script = []
        for python, cuda in itertools.product(PYTHONS, CUDAS):
            copy = shutil.copytree(PACKAGE / "canary", self.folder / f"baseline-{python}-{cuda}")
            found, root = tools[python, cuda], f"--output_user_root={self.folder / 'baseline'}"
            build = [
                *("env", *(f"{name}={value}" for name, value in found["compiler"].env.items())),
                *(found["python"].path, "build/build.py", "--enable_cuda", "--build_gpu_plugin"),
                f"--cuda_path={found['cuda'].path}",
                f"--bazel_path={self.bazel}",
                f"--bazel_startup_options={root}",
            ]
            script += [["cd", copy], build, [self.bazel, root, "shutdown"]]
        return self.measure(
            "Baseline", ["sh", "-c", " && ".join(map(console.command_line, script))]
        )

    def ours(self, name: str, machine: str, pythons: tuple[str, ...], cache: str) -> Case:
        folder = self.folder / machine
        folder.mkdir(exist_ok=True)
        cells = [f"--python={','.join(pythons)}", f"--cuda={','.join(CUDAS)}", "--profile=canary"]
        env = {key: value for key, value in os.environ.items() if not key.startswith("JAX_WHEELS_")}
        env |= {
            "JAX_WHEELS_HOME": str(folder / "home"),
            "JAX_WHEELS_REMOTE_CACHE": cache,
            "PYTHONPATH": str(PACKAGE.parent),
        }
        argv = [*JAX_WHEELS, "build", *cells, f"--bazel-path={self.bazel}"]
        return self.measure(name, argv, env=env, cwd=folder)


def _compiles(log: Path) -> Iterator[Compile]:
    """The log is JSON objects back to back, and only the outermost braces start a line."""
    for body in re.findall(r"(?ms)\{\n.*?^\}", log.read_text()):
        spawn = json.loads(body)
        if spawn["mnemonic"] in ("CppCompile", "CudaCompile"):
            inputs = [(file["path"], str(file.get("digest"))) for file in spawn["inputs"]]
            needs_python = any("local_python" in path for path, _ in inputs)
            yield Compile(hash((*spawn["commandArgs"], *inputs)), needs_python, spawn["runner"])


def _install(python: str, cuda: str) -> dict[str, Tool]:
    needs = Needs(
        platform=host_platform(),
        python=python,
        python_headers=True,
        bazel=(PACKAGE / "canary" / ".bazelversion").read_text().strip(),
        provider="conda-forge",
        compiler="gcc",
        cuda=cuda,
        local_cuda=True,
    )
    return Toolchain(needs, Settings()).install()


def _run(folder: Path, cache: str) -> list[Case]:
    cells = itertools.product((*PYTHONS, ANOTHER_PYTHON), CUDAS)
    tools = {cell: _install(*cell) for cell in cells}
    bench = Bench(folder, tools[PYTHONS[0], CUDAS[0]]["bazel"].path)
    (folder / "first/home").mkdir(parents=True)
    (folder / "first/home/tools").symlink_to(home() / "tools")
    return [
        bench.baseline(tools),
        bench.ours("Whole matrix, cold", "first", PYTHONS, cache),
        bench.ours("Unchanged rerun", "first", PYTHONS, cache),
        bench.ours("Another Python", "first", (ANOTHER_PYTHON,), cache),
        bench.ours("New machine, warm remote cache", "second", PYTHONS, cache),
    ]


def _table(cases: list[Case]) -> str:
    rows = [("Case", "Wall", "Ratio", "CPU", "Ratio", "Bazel calls", "Compiled", "Repeats", "Hits")]
    for case in cases:
        wall = (f"{case.wall:.1f} s", f"{case.wall / cases[0].wall:.3f}")
        cpu = (f"{case.cpu:.1f} s", f"{case.cpu / cases[0].cpu:.3f}")
        counts = (
            case.bazel_calls,
            len(case.ran),
            case.repeated,
            len(case.compiles) - len(case.ran),
        )
        rows.append((case.name, *wall, *cpu, *map(str, counts)))
    return console.table(rows)


def main() -> int:
    if sys.platform != "linux" or not (nginx := shutil.which("nginx")):
        raise SystemExit("This benchmark needs Linux, and nginx on PATH.")
    folder = Path(tempfile.mkdtemp(prefix="jax-wheels-matrix-"))
    try:
        with nginx_cache(nginx, folder / "nginx") as cache:
            baseline, cold, rerun, another, elsewhere = cases = _run(folder, cache)
    finally:
        files.remove(folder)
    targets = {
        "cold: no compile action runs twice": cold.ran and not cold.repeated,
        "rerun: no Bazel call": not rerun.bazel_calls,
        "rerun: under a twentieth of the baseline's time": rerun.wall < baseline.wall / 20,
        "another Python: only what includes its headers is compiled": (
            {action.needs_python for action in another.ran} == {True}
        ),
        "new machine: every compile action is a hit": elsewhere.compiles and not elsewhere.ran,
    }
    console.result(f"The canary, not JAX: Python {', '.join(PYTHONS)} by CUDA {', '.join(CUDAS)}")
    console.result(_table(cases))
    console.result(console.table(("met" if met else "MISSED", aim) for aim, met in targets.items()))
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
