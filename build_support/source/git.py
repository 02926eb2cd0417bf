"""Our shallow checkouts, and what git can say of a user's folder."""

import functools
import hashlib
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from build_support.base import console, environment, files, process
from build_support.base.errors import Error
from build_support.base.paths import home

_ANSWER_SECONDS = 15
_WAYS_ON = (
    "Check the network and proxy; or name a checkout with --jax DIR or --xla DIR; or send git to "
    "a mirror: git config --global url.MIRROR.insteadOf https://github.com/"
)
# What builds and this tool leave in a folder. .bazelrc.user is hashed with the other rc files.
_NOT_SOURCE = ("bazel-*", "dist", "site", ".nox", ".venv", "jax-wheels.toml", ".bazelrc.user")
_NOT_SOURCE_ANYWHERE = re.compile(
    r"\.git|__pycache__|\.jax_configure\.bazelrc|(nohup|slurm-.*)\.out|.*\.(log|swp|whl|whl\.json)"
)


def git_environment(folder: Path | None = None) -> dict[str, str]:
    own = {"GIT_OPTIONAL_LOCKS": "0", "TZ": "UTC0", "LC_ALL": "C"}
    if folder:  # Or a repository around the folder would answer for it.
        own["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    if not console.interactive():
        own["GIT_TERMINAL_PROMPT"] = "0"
    # Credential helpers read variables of their own, so git gets all but a repository's.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    return environment.merged({k: v for k, v in os.environ.items() if k not in local}, own)


def git(folder: Path, *args: str, failure: str = "", fix: str = "") -> str:
    return process.check(
        ["git", "-c", "core.longpaths=true", *args],
        cwd=folder,
        env=git_environment(folder),
        failure=failure or f"git {args[0]} failed in {folder}",
        fix=fix,
    )


def is_commit(ref: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", ref) is not None


def checkout_folder(name: str, commit: str | None) -> Path:
    return home() / "sources" / f"{name}-{(commit or 'unresolved')[:12]}"


def _last_answer(url: str, ref: str) -> Path:
    return home() / "sources" / "refs" / hashlib.sha256(f"{url} {ref}".encode()).hexdigest()[:16]


def last_resolved(url: str, ref: str) -> str | None:
    """The commit that a ref had when we last asked."""
    if is_commit(ref):
        return ref
    answer = _last_answer(url, ref)
    return answer.read_text("ascii") if answer.is_file() else None


@functools.cache  # So that all the sessions of one nox run build the same commit.
def resolve(url: str, ref: str) -> str:
    if is_commit(ref):
        return ref
    names = [f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", ref]
    try:
        listing = {name: commit for commit, name in map(str.split, _ask(url, *names).splitlines())}
    except Error:
        if not (known := last_resolved(url, ref)):
            raise
        console.warn(f"Cannot reach {url}. Taking `{ref}` as it last was: {known[:12]}.")
        return known
    commit = next((listing[name] for name in names if name in listing), None)
    if commit is None:
        raise Error(
            f"{url} has no branch or tag `{ref}`, and there is no folder of that name.",
            "Check the spelling. A commit needs all of its 40 digits.",
        )
    files.write_atomically(_last_answer(url, ref), commit.encode())
    return commit


def _ask(url: str, *refs: str) -> str:
    """Also the quick way to learn that a server is out of reach: a fetch can hang for minutes."""
    command = ["git", "ls-remote", "--", url, *refs]
    # On a terminal, git may be waiting for a password.
    patience = _ANSWER_SECONDS * (4 if console.interactive() else 1)
    try:
        answer = process.capture(command, env=git_environment(), timeout=patience)
    except Error as error:
        raise Error(f"Cannot fetch {url}: {error.cause}", _WAYS_ON) from error
    if answer.code:
        raise Error(f"Cannot fetch {url}:\n  {answer.stderr.strip()}", _WAYS_ON)
    return answer.stdout


def fetch(name: str, url: str, commit: str) -> None:
    folder = checkout_folder(name, commit)
    with files.locked(folder):
        if folder.exists():
            return
        _ask(url, "HEAD")
        console.say(f"Fetching {name} {commit[:12]} from {url}")
        with files.staged(folder) as draft:
            draft.mkdir()
            git(draft, "init", "--quiet")
            stall = ("-c", "http.lowSpeedLimit=1000", "-c", "http.lowSpeedTime=60")
            git(
                draft,
                *(*stall, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, commit),
                failure=f"Cannot fetch commit {commit} from {url}",
                fix=_WAYS_ON,
            )
            # Bazel's patches do not apply to files with CRLF.
            as_committed = ("-c", "core.autocrlf=false", "-c", "core.eol=lf")
            git(draft, *as_committed, "checkout", "--quiet", "--detach", "FETCH_HEAD")
            (draft / ".git" / "FETCH_HEAD").unlink()  # It names the URL, credentials and all.


def head(folder: Path) -> tuple[str, str] | None:
    """The commit and its time, if the folder is the top of a repository that has one."""
    if not (folder / ".git").exists() or not git(folder, "rev-list", "-1", "--all").strip():
        return None
    shown = ("--no-show-signature", "--format=%H %cd", "--date=format-local:%Y%m%d%H%M%S")
    commit, time = git(folder, "log", "-1", *shown).split()
    return commit, time


def source_files(folder: Path) -> list[str]:
    """The tracked files, and the others that git does not ignore."""
    if not (folder / ".git").exists():
        return sorted(_expand(folder, filter(_is_source, os.listdir(folder))))  # noqa: PTH208
    tracked = git(folder, "ls-files", "-z").split("\0")
    return sorted(set(_expand(folder, iter([*tracked, *_untracked(folder)]))))


def edits(folder: Path, *, committed: bool) -> str | None:
    """A hash of all that a commit does not account for."""
    if committed:
        status = git(folder, "status", "--porcelain", "-z", "--no-renames", "-uno")
        changed = sorted([*(line[3:] for line in status.split("\0") if line), *_untracked(folder)])
        names = [*changed, *_expand(folder, iter(changed))]
    else:
        names = source_files(folder)
    digest = hashlib.sha256()
    for name in names:
        path = folder / name
        content = files.sha256(path) if path.is_file() else ""
        digest.update(f"{name}\0{content}\0".encode(errors="replace"))
    return digest.hexdigest() if names else None


def _untracked(folder: Path) -> Iterator[str]:
    others = git(folder, "ls-files", "-z", "--others", "--exclude-standard")
    return filter(_is_source, others.split("\0"))


def _is_source(name: str) -> bool:
    parts = name.split("/")
    ours = any(fnmatchcase(parts[0], pattern) for pattern in _NOT_SOURCE)
    return bool(name) and not ours and not any(map(_NOT_SOURCE_ANYWHERE.fullmatch, parts))


def _expand(folder: Path, names: Iterator[str]) -> Iterator[str]:
    """The files that exist. A name may be a folder's, as a submodule's is."""
    for name in filter(None, names):
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield name
        elif path.is_dir():
            children = sorted(child.name for child in path.iterdir())
            kept = (
                f"{name.rstrip('/')}/{child}"
                for child in children
                if not _NOT_SOURCE_ANYWHERE.fullmatch(child)
            )
            yield from _expand(folder, kept)
