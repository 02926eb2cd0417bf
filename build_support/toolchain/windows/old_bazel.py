"""Lets a Bazel from before 6.3 use a current Visual Studio.

That Bazel mistakes a VC folder for Visual Studio 2015's unless it holds exactly Auxiliary, Redist
and Tools, and Visual Studio 17.6 added vcpkg (bazelbuild/bazel#18592). So it gets a substitute,
with scripts that call the real ones and a copy of the compiler's programs. Headers and libraries
stay where they are. We copy instead of linking, so that no clean-up can reach into Visual Studio.
"""

import hashlib
import shutil
import sys
from pathlib import Path

from packaging.version import Version

from build_support.base import files
from build_support.base.errors import Error
from build_support.toolchain.windows.visual_studio import Toolset


def misreads_vc(bazel: Version, toolset: Toolset) -> bool:
    names = {entry.name.lower() for entry in toolset.studio.vc.iterdir()}
    return bazel < Version("6.3") and names != {"auxiliary", "redist", "tools"}


def substitute_vc(toolset: Toolset, output_root: Path) -> Path:
    """A VC folder for BAZEL_VC, made once for each state of the toolset."""
    # An update of Visual Studio replaces the programs and keeps the folder's name.
    # Dates must not count: this path is in every action's key, and runners differ in their dates.
    contents = {path.name: files.sha256(path) for path in toolset.bin.glob("c[l12]*.*")}
    state = ascii([toolset.bin, sorted(contents.items()), sorted(toolset.bin.iterdir())])
    root = output_root / f"vc-{hashlib.sha256(state.encode()).hexdigest()[:8]}"
    with files.locked(root):
        if not root.exists():
            with files.staged(root) as draft:
                _fill(draft / "VC", toolset)
                (draft / ".jax-wheels").touch()  # `jax-wheels cache` cleans what has this mark.
    return root / "VC"


def _fill(vc: Path, toolset: Toolset) -> None:
    shutil.copytree(toolset.bin, vc / toolset.bin.relative_to(toolset.studio.vc))
    (vc / "Redist").mkdir()
    scripts = vc / "Auxiliary" / "Build"
    scripts.mkdir(parents=True)
    # Bazel calls vcvarsall.bat, and nvcc calls vcvars64.bat.
    forwarded = {"vcvarsall.bat": "%*", "vcvars64.bat": f"amd64 -vcvars_ver={toolset.version}"}
    for name, arguments in forwarded.items():
        line = f'@call "{toolset.studio.vcvarsall}" {arguments}\r\n'
        try:
            (scripts / name).write_bytes(line.encode("oem" if sys.platform == "win32" else "utf-8"))
        except UnicodeEncodeError as error:
            raise Error(
                f"A batch file cannot name {toolset.studio.root} in this system's code page.",
                "Install the Build Tools in a folder with an ASCII name.",
            ) from error
