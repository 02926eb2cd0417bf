"""Carries out the steps of one cell's plan."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from build_support.base import console, environment, files, process
from build_support.base.errors import Error
from build_support.base.paths import home, venv_python
from build_support.bazel.events import ActionCounter
from build_support.bazel.server import Server
from build_support.builder import collect, finished
from build_support.builder.report import Report
from build_support.builder.run import Run
from build_support.explain import explain_file
from build_support.plan.commands import Invocation, invocation
from build_support.plan.steps import CellPlan, Compile, Step
from build_support.plan.wheelset import PlannedWheel, record_for
from build_support.source.resolve import require_unchanged
from build_support.toolchain import resources, tools
from build_support.toolchain.python import create_environment
from build_support.toolchain.tool import Tool
from build_support.wheels.name import WheelName
from build_support.wheels.record import write_sidecar

Made = dict[PlannedWheel, Path]


class CellWork:
    def __init__(
        self, plan: CellPlan, run: Run, server: Server, report: Report, deadline: float | None
    ) -> None:
        self.plan, self.run, self.server, self.report = plan, run, server, report
        self.spec, self.workspace, self.deadline = plan.spec, server.workspace, deadline
        self.name = f"{plan.cell.python} {plan.cell.variant}"
        self.jobs = run.settings.jobs or resources.choose_jobs(resources.machine())

    def prepare(self, step: Step) -> tuple[dict[str, Tool], Invocation]:
        """Install what the step needs, and make the cell's interpreter and its command."""
        process.require_time_left(self.deadline)
        toolchain = self.run.toolchain(self.plan, gpu=step.gpu)
        with self.report.phase(f"prepare {self.name}"):
            ready = toolchain.install(tools.NAMES if isinstance(step, Compile) else ("python",))
            for name, tool in ready.items():
                console.say(f"{name}: {tool.version}, {tool.origin}: {tool.path}")
            requirements = self.spec.compile.requirements
            create_environment(toolchain.python.path, self.workspace.venv, requirements)
            if step.action == "build":
                self.server.copy_source(self.spec.source)
        files.remove(self.workspace.output)
        self.workspace.output.mkdir()
        places = self.workspace.places(self.spec, {n: tool.path for n, tool in ready.items()})
        return ready, invocation(self.spec, step.roles, places)

    def build(self, step: Step) -> Made:
        ready, command = self.prepare(step)
        versions = {}
        if isinstance(step, Compile):
            toolchain = self.run.toolchain(self.plan, gpu=step.gpu)
            with self.report.phase(f"compile {self.name}"):
                self._compile(toolchain, command)
            versions = toolchain.versions()
        else:
            with self.report.phase("package jax"):
                env = self.server.environment(self.run.settings, ready.values())
                self.stream(command.argv, environment.merged(env, command.env))
        try:
            for name, tree in self.spec.source.trees.items():
                if name != "jax" and self.workspace.tree_path(tree) == tree.path:
                    require_unchanged(tree)  # Bazel read this one in place.
            raw = collect.expected_wheels(self.spec, command.makes, self.workspace.output)
            with self.report.phase(f"label {self.name}"):
                done = {w: collect.finish(self.spec, w, raw[w.role], versions) for w in step.wheels}
        except Error as error:
            raise collect.set_aside(list(self.workspace.output.glob("*.whl")), error) from error
        files.remove(self.workspace.output)
        return done

    def fetch(self, step: Step) -> Made:
        """Upstream's wheel stays as it is; its record lies beside it."""
        (wheel,) = step.wheels
        ready, _ = self.prepare(step)
        pin = f"{wheel.name.project}==={wheel.name.version}"  # Exact, so never one of our own.
        pip = [str(venv_python(self.workspace.venv)), "-m", "pip", "download", "--no-deps"]
        with self.report.phase(f"fetch {self.name}"):
            process.check(
                [*pip, "--only-binary=:all:", f"--dest={self.workspace.output}", pin],
                env=self.server.environment(self.run.settings, ready.values()),
                failure=f"Your package index has no {pin} for {self.plan.cell}",
                fix="Check `pip config list`, or leave out --jaxlib official to compile it.",
            )
        (path,) = self.workspace.output.glob("*.whl")
        if WheelName.parse(path.name).version != wheel.name.version:
            raise Error(f"pip gave {path.name}, which is not upstream's.", "Check pip's indexes.")
        write_sidecar(path, record_for(self.spec, wheel, {}))
        return {wheel: finished.put(path, finished.folder_for(wheel))}

    def configure(self, toolchain: tools.Toolchain, command: Invocation) -> dict[str, str]:
        warn = self.report.cache_fails
        return self.server.configure(self.plan, toolchain, command, self.jobs, warn)

    def stream(
        self, argv: process.Command, env: dict[str, str], *watchers: Callable[[str], None]
    ) -> None:
        """Stream a command to the terminal and a log. If it fails, the error says why."""
        with self._log() as (log, write):

            def on_line(line: str) -> None:
                for sink in (write, *watchers, self.report.line):
                    sink(line)

            cwd = self.workspace.source
            code = process.stream(argv, env=env, cwd=cwd, on_line=on_line, deadline=self.deadline)
        if code:
            why = explain_file(log)
            kind = _OutOfMemoryError if why.out_of_memory else Error
            raise kind(f"The build of {self.plan.cell} failed.\n{why}", f"The log is {log}")

    def _compile(self, toolchain: tools.Toolchain, command: Invocation) -> None:
        while True:
            env = self.configure(toolchain, command)
            # From 0.7.1, build.py copies wheels out of here by pattern, even earlier builds'.
            files.remove(self.workspace.source / "bazel-bin" / "jaxlib" / "tools" / "dist")
            counter = ActionCounter(self.workspace.events)
            try:
                return self.stream(command.argv, env, counter.feed)
            except _OutOfMemoryError:
                if self.jobs == 1:
                    raise
                self.jobs //= 2
                console.warn(f"The machine ran out of memory. Going on with --jobs {self.jobs}.")
                for wheel in self.workspace.output.iterdir():
                    files.remove(wheel)
            except BaseException:
                self.server.stop()  # First, or it would write its event file again.
                raise
            finally:
                self.report.actions(counter.finish())

    @contextmanager
    def _log(self) -> Iterator[tuple[Path, Callable[[str], None]]]:
        folder = home() / "logs"
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{self.plan.request.profile_name}-{self.name.replace(' ', '-')}"
        stem += time.strftime("-%Y%m%d-%H%M%S")
        path = folder / f"{stem}-{len(list(folder.glob(f'{stem}-*'))) + 1}.log"
        console.say(f"Log: {path}")
        with path.open("w", encoding="utf-8", errors="replace", buffering=1) as file:
            yield path, lambda line: print(line, file=file)


class _OutOfMemoryError(Error):
    pass
