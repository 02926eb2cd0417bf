"""Learns what a profile's source is, and fetches it."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

from build_support.base.errors import Error, UsageError
from build_support.base.text import read_text
from build_support.config.profile import Profile, Repository
from build_support.plan.rc_syntax import options, words
from build_support.plan.source import Patch, Source, Tree
from build_support.releases.checkout import read_release, read_version
from build_support.releases.jax import JAX_URL, XLA_URL, Release, latest, nearest, releases
from build_support.releases.packages import package_named
from build_support.source import git

_UPSTREAM = {"jax": JAX_URL, "xla": XLA_URL}


def inspect_source(profile: Profile, bazel_options: Iterable[str], *, online: bool) -> Source:
    """Offline, this changes nothing. Online, it fetches what the release table does not cover."""
    named = nearest(profile.release) if profile.release else None
    elsewhere = profile.jax.ref or profile.jax.path
    if profile.release and not (named and (elsewhere or named.version == profile.release)):
        raise UsageError(
            f"A profile names the release {profile.release}, which is not one that we know.",
            f"Use one from {next(iter(releases()))} to {latest().version}, or give `jax.ref`.",
        )
    jax = _tree("jax", profile.jax, named.commit if named else None, online=online)
    if jax is None:
        raise UsageError("A profile has no source.", "Give it `release`, `jax.ref` or `jax.path`.")
    profile_bazelrc = "\n".join(map(read_bazelrc, profile.bazelrc))
    source = dataclasses.replace(_describe(jax, profile, named), profile_bazelrc=profile_bazelrc)
    if jax.url is None and (user_rc := jax.path / ".bazelrc.user").is_file():
        source = dataclasses.replace(source, user_bazelrc=read_bazelrc(user_rc, jax.path))

    # What Bazel is told to read is part of the source too, or its edits would go unnoticed.
    rc_text = f"{source.user_bazelrc}\n{profile_bazelrc}"
    given = [option for command, option in options(rc_text) if command in ("build", "common")]
    overridden = {
        match[1]: Repository(path=(jax.path / Path(match[2]).expanduser()).resolve())
        for option in (*given, *bazel_options)
        if (match := re.fullmatch(r"--override_(?:repository|module)=([\w.-]+)=([^%]+)", option))
    }
    wanted = {"xla": profile.xla} | overridden | profile.repositories
    if profile.xla.path or profile.xla.ref:
        wanted["xla"] = profile.xla
    trees = {"jax": jax}
    for name, repository in wanted.items():
        pin = (
            source.release.xla if name == "xla" and (repository.patches or repository.url) else None
        )
        if tree := _tree(name, repository, pin, online=online):
            trees[name] = tree
        elif name != "xla":
            raise UsageError(f"The repository {name} has no source.", "Give it `path`, or `ref`.")
    return dataclasses.replace(source, trees=trees)


def read_bazelrc(path: Path, workspace: Path | None = None, above: tuple[Path, ...] = ()) -> str:
    """With the files that it imports put in, so that the build key covers them too."""
    lines = []
    for line in read_text(path).splitlines():
        match words(line):
            case ["import" | "try-import", name] if workspace or "%workspace%" not in name:
                file = (workspace or path.parent) / name.replace("%workspace%", ".")
                if file.is_file() and file.resolve() not in above:
                    line = read_bazelrc(file, workspace, (*above, file.resolve()))
        # We build a copy, from which the user's neighbouring folders look different.
        outside = f"{workspace.as_posix()}/.." if workspace else "%workspace%/.."
        lines.append(line.replace("%workspace%/..", outside).rstrip("\n") + "\n")
    return "".join(lines)


def fetch_source(source: Source) -> None:
    for tree in source.trees.values():
        if tree.url and tree.commit:
            git.fetch(tree.name, tree.url, tree.commit)


def require_unchanged(tree: Tree) -> None:
    """A wheel must not be filed under a key that the source no longer had when it was read."""
    if tree.url is None:
        now = _folder_tree(tree.name, tree.path, tree.patches)
        if (now.commit, now.edits) != (tree.commit, tree.edits):
            raise Error(
                f"{tree.path} changed during the build.",
                "Run it again; Bazel keeps what it has compiled. If the change is no source, as "
                "`git status` will show, have git ignore that file.",
            )


def _describe(jax: Tree, profile: Profile, named: Release | None) -> Source:
    listed = [release for release in releases().values() if release.commit == jax.commit]
    if listed and jax.url:
        return Source(version=listed[0].version, release=listed[0], trees={})
    if not jax.present:
        tag = re.fullmatch(r"jax-v(\d+(?:\.\d+)+)", jax.ref or "")
        version = profile.release or (tag[1] if tag else latest().version)
        release = nearest(version) or latest()
        return Source(version=version, release=release, trees={}, assumed=not named)
    version = read_version(jax.path, profile.package)
    follows_releases = package_named(profile.package).follows_releases
    like = named.version if named and not follows_releases else version
    return Source(
        version=version,
        release=read_release(jax.path, like),
        trees={},
        python_package=any((jax.path / f).is_file() for f in ("setup.py", "pyproject.toml")),
    )


def _tree(name: str, repository: Repository, pin: str | None, *, online: bool) -> Tree | None:
    patches = tuple(Patch(path, read_text(path)) for path in repository.patches)
    if folder := repository.path or _populated(repository.submodule):
        return _folder_tree(name, folder, patches)
    ref, url = repository.ref or pin, repository.url or _UPSTREAM.get(name)
    if not (ref and url):
        return None
    commit = git.resolve(url, ref) if online else git.last_resolved(url, ref)
    # An untouched release is fetched only if something has to be compiled.
    listed = not patches and any(release.commit == commit for release in releases().values())
    if online and commit and not listed:
        git.fetch(name, url, commit)
    path = git.checkout_folder(name, commit)
    found = git.head(path) if path.exists() else None
    return Tree(
        name=name,
        path=path,
        url=url,
        ref=ref,
        commit=commit,
        time=found[1] if found and not listed else "0",
        patches=patches,
        present=bool(found),
    )


def _populated(submodule: str | None) -> Path | None:
    modules = Path(".gitmodules")
    declared = (
        re.findall(r"(?m)^\s*path\s*=\s*(\S+)", read_text(modules)) if modules.is_file() else []
    )
    if not (submodule and submodule in declared and Path(submodule).is_dir()):
        return None
    return Path(submodule).resolve() if any(Path(submodule).iterdir()) else None


def _folder_tree(name: str, folder: Path, patches: tuple[Patch, ...]) -> Tree:
    if not folder.is_dir():
        raise UsageError(f"The {name} source {folder} is not a folder.", "Check the path.")
    markers = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "REPO.bazel", "build/build.py")
    if not any((folder / marker).is_file() for marker in markers):
        raise UsageError(
            f"The {name} source {folder} is not a Bazel workspace.",
            "Name the top folder of the repository, the one with WORKSPACE or MODULE.bazel.",
        )
    commit, time = git.head(folder) or (None, "0")
    edits = git.edits(folder, committed=bool(commit))
    return Tree(name=name, path=folder, commit=commit, edits=edits, time=time, patches=patches)
