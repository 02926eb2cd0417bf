"""The folder where one profile and variant is built, and the environment that goes with it."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from build_support.base import environment, files, process
from build_support.base.errors import Error
from build_support.base.paths import home, venv_python
from build_support.base.platforms import WINDOWS
from build_support.config.settings import Settings
from build_support.pipeline import caches, copies
from build_support.plan import bazelrc
from build_support.plan.commands import Invocation, Places
from build_support.plan.needs import Needs
from build_support.plan.rc_syntax import is_plain
from build_support.plan.recipe import Recipe
from build_support.plan.source import Tree
from build_support.toolchain.tool import Tool

MARKER = ".jax-wheels"
_ACTION_PATH = "/bin:/usr/bin:/usr/local/bin"  # All that Bazel gives an action by itself.


def output_root(settings: Settings) -> Path:
    if settings.output_root:
        return settings.output_root
    if sys.platform == "win32":
        from build_support.toolchain.windows.system import default_output_root

        return default_output_root()
    if is_plain(str(home())):
        return home() / "work"
    return Path(f"/var/tmp/jax-wheels-{os.getuid()}").resolve()  # Bazel cannot take spaces.


@dataclass(frozen=True)
class Workspace:
    """Every path in it is the same for all Pythons, so that Bazel's work carries over."""

    folder: Path

    @classmethod
    def of(cls, recipe: Recipe) -> "Workspace":
        name = f"{recipe.profile_name} {recipe.cell.variant}"
        return cls(output_root(recipe.settings) / hashlib.sha256(name.encode()).hexdigest()[:6])

    @property
    def source(self) -> Path:
        return self.folder / "jax"

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def output(self) -> Path:
        return self.folder / "wheels"

    @property
    def output_base(self) -> Path:
        return self.folder / "o"  # Short: cl.exe cannot open a path of 260 characters.

    @property
    def rc_file(self) -> Path:
        return self.folder / "jax-wheels.bazelrc"

    @property
    def events(self) -> Path:
        return self.folder / "events.json"

    def bazel(self, found: Path) -> Path:
        """build.py hands this path to a shell, so one that needs quotes is reached from here."""
        plain = is_plain(found.as_posix())
        return found if plain else self.folder / "tools" / f"bazel{'.exe' * (os.name == 'nt')}"

    def tree_path(self, tree: Tree) -> Path:
        """Bazel only reads the other repositories, so most need no copy."""
        path = tree.path.as_posix()
        # On Windows, Bazel's actions pass paths through the system's code page.
        awkward = set(path) & set('"$%`') or (os.name == "nt" and not path.isascii())
        return self.folder / "repos" / tree.name if tree.patches or awkward else tree.path

    def places(self, recipe: Recipe, tools: Mapping[str, Path]) -> Places:
        paths = {name: path.as_posix() for name, path in tools.items()}
        return Places(
            python=venv_python(self.venv, windows=recipe.cell.platform == WINDOWS).as_posix(),
            bazel=self.bazel(tools["bazel"]).as_posix() if "bazel" in tools else "",
            bazelrc=self.rc_file.as_posix(),
            output=self.output.as_posix(),
            compiler=paths.get("compiler", ""),
            cuda=paths.get("cuda", ""),
            cudnn=paths.get("cudnn", ""),
            repositories={
                name: self.tree_path(tree).as_posix()
                for name, tree in recipe.source.trees.items()
                if name != "jax"
            },
        )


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
