"""Our own copy of a source tree, where patches apply and build.py writes."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from build_support.base import files, process
from build_support.base.errors import Error
from build_support.plan.source import Patch, Tree
from build_support.source import git
from build_support.source.resolve import require_unchanged


def refresh(tree: Tree, copy: Path) -> None:
    """Make `copy` hold the tree with its patches, and nothing else but Bazel's links."""
    names = git.source_files(tree.path)
    copy.mkdir(parents=True, exist_ok=True)
    _prune(copy, "", set(names))
    for name in names:
        _copy(tree.path / name, copy / name)
    require_unchanged(tree)
    # build.py asks git for the commit, and one release crashes without a repository.
    if not (copy / ".git").exists():
        git.git(copy, "init", "--quiet")
    (copy / ".git" / "HEAD").write_bytes(f"{tree.commit or (tree.edits or '')[:40]}\n".encode())
    for patch in tree.patches:
        _apply(copy, [patch])


def check_patches(tree: Tree) -> None:
    """Without changing the tree. Each patch is tried on top of those before it."""
    for count in range(len(tree.patches)):
        _apply(tree.path, tree.patches[: count + 1], "--check")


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


def _copy(source: Path, target: Path) -> None:
    """A file that is already right keeps its date, so that Bazel need not read it again."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() and os.name != "nt":
        files.remove(target)
        target.symlink_to(source.readlink())
        return
    if not source.is_file():
        return
    if target.is_symlink() or not target.is_file() or source.read_bytes() != target.read_bytes():
        files.remove(target)
        shutil.copyfile(source, target)
    target.chmod(source.stat().st_mode | 0o600)


def _apply(folder: Path, patches: Sequence[Patch], *options: str) -> None:
    done = process.capture(
        # --ignore-whitespace lets a patch apply to a checkout with CRLF.
        ["git", "-c", "core.autocrlf=false", "apply", "--ignore-whitespace", *options, "-"],
        cwd=folder,
        env=git.git_environment(folder),
        stdin="".join(patch.text.removesuffix("\n") + "\n" for patch in patches).encode(),
    )
    if not done.code:
        return
    patch, said = patches[-1], " ".join(done.stderr.split())
    if failed := re.search(r"patch failed: (.+):(\d+)", done.stderr):
        file, line = failed.groups()
        hunk = re.search(rf"(?s)\+\+\+ \S*{re.escape(file)}.*?(@@ -{line}\b.*?@@)", patch.text)
        said = f"{file}, hunk {hunk[1] if hunk else f'at line {line}'}"
    raise Error(
        f"The patch {patch.path} does not apply: {said}.",
        "Make it again against this commit with `git diff`, or drop it if upstream has the change.",
    )
