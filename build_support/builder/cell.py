"""Carries out the steps of one cell's plan."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from build_support.base import console, environment, files, process
from build_support.base.errors import Error
from build_support.base.paths import home, venv_python
from build_support.bazel.events import ActionCounter
from build_support.bazel.server import Session
from build_support.builder import collect
from build_support.builder.finished import put, shelf
from build_support.builder.report import Report
from build_support.explain import explain_file
from build_support.plan.commands import Invocation, invocation
from build_support.plan.recipe import Recipe
from build_support.plan.steps import Step
from build_support.plan.wheelset import Wheel, record_for
from build_support.source.resolve import fetch_source, require_unchanged
from build_support.toolchain import resources, tools
from build_support.toolchain.python import create_environment
from build_support.wheels.name import WheelName
from build_support.wheels.record import write_sidecar


class CellWork:
    def __init__(
        self, recipe: Recipe, session: Session, report: Report, deadline: float | None = None
    ) -> None:
        self.recipe = recipe
        self.session = session
        self.workspace = session.workspace
        self.report = report
        self.deadline = deadline
        self.name = f"{recipe.cell.python} {recipe.cell.variant}"

    def prepare(self, step: Step) -> tools.Tools:
        """Install what the step needs, and make the cell's interpreter."""
        process.require_time_left(self.deadline)
        recipe = self.recipe
        ready = {}
        with self.report.phase(f"prepare {self.name}"):
            for name, find in tools.finders(step.needs(recipe), recipe.settings).items():
                if step.compiles or name == "python":
                    tool = ready[name] = find().ready()
                    console.say(f"{name}: {tool.version}, {tool.origin}: {tool.path}")
            create_environment(ready["python"].path, self.workspace.venv, recipe.requirements)
            if step.action == "build":
                fetch_source(recipe.source)
                self.session.copy_source(recipe)
        files.remove(self.workspace.output)
        self.workspace.output.mkdir()
        return ready

    def command(self, step: Step, ready: tools.Tools) -> Invocation:
        paths = {name: tool.path for name, tool in ready.items()}
        return invocation(self.recipe, step.roles, self.workspace.places(self.recipe, paths))

    def jobs(self) -> int:
        return self.recipe.settings.jobs or resources.choose_jobs(resources.machine())

    def build(self, step: Step) -> dict[Wheel, Path]:
        recipe = self.recipe
        ready = self.prepare(step)
        run = self.command(step, ready)
        if step.compiles:
            with self.report.phase(f"compile {self.name}"):
                self._compile(step, ready, run)
        else:
            with self.report.phase("package jax"):
                env = environment.merged(self.session.environment(recipe, ready), run.env)
                self.run(run.argv, env)
        versions = tools.versions(ready)
        try:
            for name, tree in recipe.source.trees.items():
                if name != "jax" and self.workspace.tree_path(tree) == tree.path:
                    require_unchanged(tree)  # Bazel read this one in place.
            raw = collect.expected_wheels(recipe, run.makes, self.workspace.output)
            with self.report.phase(f"label {self.name}"):
                done = {w: collect.finish(recipe, w, raw[w.role], versions) for w in step.wheels}
        except Error as error:
            raise collect.set_aside(list(self.workspace.output.glob("*.whl")), error) from error
        files.remove(self.workspace.output)
        return done

    def fetch(self, step: Step) -> dict[Wheel, Path]:
        """Upstream's wheel stays as it is; its record lies beside it."""
        (wheel,) = step.wheels
        ready = self.prepare(step)
        pin = f"{wheel.name.project}==={wheel.name.version}"  # Exact, so never one of our own.
        pip = [str(venv_python(self.workspace.venv)), "-m", "pip", "download", "--no-deps"]
        with self.report.phase(f"fetch {self.name}"):
            process.check(
                [*pip, "--only-binary=:all:", f"--dest={self.workspace.output}", pin],
                env=self.session.environment(self.recipe, ready),
                failure=f"Your package index has no {pin} for {self.recipe.cell}",
                fix="Check `pip config list`, or leave out --jaxlib official to compile it.",
            )
        (path,) = self.workspace.output.glob("*.whl")
        if WheelName.parse(path.name).version != wheel.name.version:
            raise Error(f"pip gave {path.name}, which is not upstream's.", "Check pip's indexes.")
        write_sidecar(path, record_for(self.recipe, wheel, {}))
        return {wheel: put(path, shelf(wheel))}

    def run(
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
            raise kind(f"The build of {self.recipe.cell} failed.\n{why}", f"The log is {log}")

    def _compile(self, step: Step, ready: tools.Tools, run: Invocation) -> None:
        jobs = self.jobs()
        while True:
            env = self.session.configure(self.recipe, step.needs(self.recipe), ready, run, jobs)
            # Era F copies wheels out of here by pattern, those of earlier builds too.
            files.remove(self.workspace.source / "bazel-bin" / "jaxlib" / "tools" / "dist")
            counter = ActionCounter(self.workspace.events)
            try:
                return self.run(run.argv, env, counter.feed)
            except _OutOfMemoryError:
                if jobs == 1:
                    raise
                jobs //= 2
                console.warn(f"The machine ran out of memory. Going on with --jobs {jobs}.")
                for wheel in self.workspace.output.iterdir():
                    files.remove(wheel)
            except BaseException:
                self.session.stop_bazel()  # First, or it would write its event file again.
                raise
            finally:
                self.report.actions(counter.finish())

    @contextmanager
    def _log(self) -> Iterator[tuple[Path, Callable[[str], None]]]:
        folder = home() / "logs"
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{self.recipe.profile_name}-{self.name.replace(' ', '-')}"
        stem += time.strftime("-%Y%m%d-%H%M%S")
        path = folder / f"{stem}-{len(list(folder.glob(f'{stem}-*'))) + 1}.log"
        console.say(f"Log: {path}")
        with path.open("w", encoding="utf-8", errors="replace", buffering=1) as file:
            yield path, lambda line: print(line, file=file)


class _OutOfMemoryError(Error):
    pass
