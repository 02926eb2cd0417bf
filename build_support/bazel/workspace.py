"""The folder where one profile and variant is built."""

import hashlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_support.base.paths import home, venv_python
from build_support.base.platforms import WINDOWS
from build_support.config.settings import Settings
from build_support.plan.commands import Places
from build_support.plan.rc_syntax import is_plain
from build_support.plan.source import Tree
from build_support.plan.spec import BuildSpec
from build_support.plan.steps import CellPlan

MARKER = ".jax-wheels"  # In each workspace: the output root may hold the user's folders too.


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
    def of(cls, plan: CellPlan) -> "Workspace":
        name = f"{plan.request.profile_name} {plan.cell.variant}"
        short = hashlib.sha256(name.encode()).hexdigest()[:6]
        return cls(output_root(plan.request.settings) / short)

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

    def places(self, spec: BuildSpec, tools: Mapping[str, Path]) -> Places:
        paths = {name: path.as_posix() for name, path in tools.items()}
        return Places(
            python=venv_python(self.venv, windows=spec.cell.platform == WINDOWS).as_posix(),
            bazel=self.bazel(tools["bazel"]).as_posix() if "bazel" in tools else "",
            bazelrc=self.rc_file.as_posix(),
            output=self.output.as_posix(),
            compiler=paths.get("compiler", ""),
            cuda=paths.get("cuda", ""),
            cudnn=paths.get("cudnn", ""),
            repositories={
                name: self.tree_path(tree).as_posix()
                for name, tree in spec.source.trees.items()
                if name != "jax"
            },
        )
