"""A workspace in use: its copy of the source, its environment, its rc file and its Bazel."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from build_support.base import environment, files, process
from build_support.base.errors import Error
from build_support.base.paths import venv_python
from build_support.bazel import caches
from build_support.bazel.workspace import MARKER, Workspace
from build_support.plan import bazelrc
from build_support.plan.commands import Invocation
from build_support.plan.needs import Needs
from build_support.plan.recipe import Recipe
from build_support.source import copies
from build_support.toolchain.tool import Tool

_ACTION_PATH = "/bin:/usr/bin:/usr/local/bin"  # All that Bazel gives an action by itself.


class Session:
    """A workspace while we hold its lock."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._copied = False
        self._shutdown: tuple[list[str | Path], dict[str, str]] | None = None

    def copy_source(self, recipe: Recipe) -> None:
        """Once, so that all Pythons get the same source even if the user goes on editing."""
        if self._copied:
            return
        workspace, source = self.workspace, recipe.source
        for name, tree in source.trees.items():
            copy = workspace.source if name == "jax" else workspace.tree_path(tree)
            if copy != tree.path:
                copies.refresh(tree, copy)
        if source.user_bazelrc:
            (workspace.source / ".bazelrc.user").write_bytes(source.user_bazelrc.encode())
        self._copied = True

    def environment(self, recipe: Recipe, tools: Mapping[str, Tool]) -> dict[str, str]:
        caller = environment.merged(environment.inherited(recipe.settings.pass_env))
        usual: list[str | Path] = [caller.get("PATH", os.defpath)]
        if sys.platform == "win32":
            from build_support.toolchain.windows.system import base_path

            usual = [*base_path()]
        path = [*self._bin_dirs(tools), *usual]
        return environment.merged(
            caller,
            *(tool.env for tool in tools.values()),
            {
                "PATH": os.pathsep.join(dict.fromkeys(map(str, path))),
                "PYTHONUNBUFFERED": "1",
                "PYTHONUTF8": "1",  # build.py writes rc files, which Bazel reads as UTF-8.
            },
        )

    def configure(
        self, recipe: Recipe, needs: Needs, tools: Mapping[str, Tool], run: Invocation, jobs: int
    ) -> dict[str, str]:
        """Write our rc file, and return the environment for `run`."""
        workspace = self.workspace
        cache = caches.bazel_options(recipe.settings, needs.bazel, workspace.folder)
        env = environment.merged(self.environment(recipe, tools), cache.env, run.env)
        compiler = tools["compiler"].version if "compiler" in tools else "hermetic"
        self._forget_other_compiler(compiler)
        bazel = self._reach_bazel(tools["bazel"].path)
        options = [
            f"--jobs={jobs}",
            f"--build_event_json_file={workspace.events.as_posix()}",
            *self._action_options(recipe, needs, tools, compiler),
        ]
        lines = [
            ("startup", f"--output_user_root={(workspace.folder / 'u').as_posix()}"),
            ("startup", f"--output_base={workspace.output_base.as_posix()}"),
            *(line for tool in tools.values() for line in tool.bazelrc),
            *cache.bazelrc,
            *(("build", option) for option in options),
            *run.bazelrc,
        ]
        files.write_atomically(workspace.rc_file, bazelrc.render(recipe, lines).encode())
        self._shutdown = ([bazel, f"--bazelrc={workspace.rc_file.as_posix()}", "shutdown"], env)
        return env

    def stop_bazel(self) -> None:
        """The server holds gigabytes of memory, and would go on after an interrupt."""
        if self._shutdown and (self.workspace.output_base / "server").exists():
            argv, env = self._shutdown
            with suppress(Error):
                process.capture(argv, env=env, cwd=self.workspace.source, timeout=120)
        self._shutdown = None

    def _bin_dirs(self, tools: Mapping[str, Tool]) -> list[Path]:
        own = (folder for tool in tools.values() for folder in tool.bin_dirs)
        return [venv_python(self.workspace.venv).parent, *own]

    def _action_options(
        self, recipe: Recipe, needs: Needs, tools: Mapping[str, Tool], compiler: str
    ) -> Iterator[str]:
        # Bazel keys actions by the compiler's path alone, and would reuse another version's work.
        variables = [
            f"JAX_WHEELS_COMPILER={compiler}",
            *environment.matching(recipe.settings.pass_env),
        ]
        # Scripts start with `env python3`, and XLA's older wrappers around nvcc with `env python`.
        # Our folders go on PATH only if need be, since they keep machines from sharing actions.
        program = "python" if recipe.cudnn and recipe.release.era != "F" else "python3"
        if os.name != "nt" and not shutil.which(program, path=_ACTION_PATH):
            path = [*map(str, self._bin_dirs(tools)), _ACTION_PATH]
            variables.append(f"PATH={':'.join(path)}")
        for variable in variables:
            yield from (f"--action_env={variable}", f"--host_action_env={variable}")
        if needs.python_headers:
            marker = self._mark_headers(f"python-{recipe.cell.python}-{tools['python'].version}")
            yield f"--repo_env=PYTHON_LIB_PATH={marker.as_posix()}"

    def _mark_headers(self, python: str) -> Path:
        """The interpreter's path never changes. A new PYTHON_LIB_PATH makes XLA look again."""
        names, lib = [python], "Lib" if os.name == "nt" else "lib/*"
        for numpy in self.workspace.venv.glob(f"{lib}/site-packages/numpy-*.dist-info"):
            names.append(numpy.stem)
            # XLA's copy of these headers is cached by their paths alone, so one names the version.
            for headers in numpy.parent.glob("numpy/*core/include/numpy"):
                (headers / f"{numpy.stem}.txt").touch()
        marker = self.workspace.folder / "-".join(names)
        marker.mkdir(exist_ok=True)
        return marker

    def _forget_other_compiler(self, compiler: str) -> None:
        """Bazel remembers the first compiler's include folders, and rejects any other's."""
        marker = self.workspace.folder / MARKER
        if marker.read_text("utf-8") not in ("", compiler):
            self.stop_bazel()
            files.remove(self.workspace.output_base)
        marker.write_text(compiler, "utf-8")

    def _reach_bazel(self, found: Path) -> Path:
        path = self.workspace.bazel(found)
        if path != found and not (path.exists() and files.sha256(path) == files.sha256(found)):
            with files.staged(path) as draft:
                if os.name == "nt":
                    shutil.copyfile(found, draft)
                else:
                    draft.symlink_to(found)
        return path


@contextmanager
def opened(workspace: Workspace) -> Iterator[Session]:
    root = workspace.folder.parent
    root.mkdir(mode=0o777 if os.name == "nt" else 0o700, parents=True, exist_ok=True)
    if sys.platform != "win32" and root.parent.name == "tmp" and root.stat().st_uid != os.getuid():
        raise Error(f"{root} belongs to another user.", "Name another folder with --output-root.")
    with files.locked(workspace.folder):
        workspace.folder.mkdir(exist_ok=True)
        (workspace.folder / MARKER).touch()
        session = Session(workspace)
        try:
            yield session
        finally:
            session.stop_bazel()
