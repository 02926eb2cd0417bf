"""Our own copy of a source tree, where patches apply and build.py writes."""

import os
import shutil
from pathlib import Path

from build_support.base import files
from build_support.plan.source import Tree
from build_support.source import fingerprint, git, patches
from build_support.source.rc_files import anchored
from build_support.source.resolve import require_unchanged


def refresh(tree: Tree, copy: Path) -> None:
    """Make `copy` hold the tree with its patches, and nothing else but Bazel's links."""
    names = fingerprint.source_files(tree.path)
    copy.mkdir(parents=True, exist_ok=True)
    _prune(copy, "", set(names))
    for name in names:
        _copy(tree.path / name, copy / name, tree.path)
    require_unchanged(tree)
    # build.py asks git for the commit, and one release crashes without a repository.
    if not (copy / ".git").exists():
        git.git(copy, "init", "--quiet")
    (copy / ".git" / "HEAD").write_bytes(f"{tree.commit or (tree.edits or '')[:40]}\n".encode())
    patches.apply_own(copy, tree.patches)
    if (rc_file := copy / ".bazelrc").is_file() and not rc_file.is_symlink():
        text = rc_file.read_text("utf-8")
        if (moved := anchored(text, tree.path)) != text:
            rc_file.write_bytes(moved.encode())


def _prune(folder: Path, prefix: str, keep: set[str]) -> None:
    for path in list(folder.iterdir()):
        name = prefix + path.name
        if name == ".git" or (not prefix and name.startswith("bazel-") and not path.is_file()):
            continue
        if path.is_dir() and not path.is_symlink() and name not in keep:
            _prune(path, f"{name}/", keep)
            if not any(path.iterdir()):
                path.rmdir()
        elif name not in keep or path.is_dir():
            files.remove(path)


def _copy(source: Path, target: Path, tree: Path) -> None:
    """A file that is already right keeps its date, so that Bazel need not read it again."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() and os.name != "nt":
        files.remove(target)
        outside = fingerprint.leaves_tree(source, tree)
        target.symlink_to(source.resolve() if outside else source.readlink())
        return
    if not source.is_file():
        return
    if target.is_symlink() or not target.is_file() or source.read_bytes() != target.read_bytes():
        files.remove(target)
        shutil.copyfile(source, target)
    target.chmod(source.stat().st_mode | 0o600)
