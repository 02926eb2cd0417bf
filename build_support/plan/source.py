"""What is known of the source that a profile builds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_support.releases.jax import JAX_URL, Release


@dataclass(frozen=True)
class Patch:
    path: Path
    text: str


@dataclass(frozen=True, kw_only=True)
class Tree:
    """One repository: a user's folder, or our checkout of a URL."""

    name: str
    path: Path  # A checkout of ours may not be there yet.
    url: str | None = None
    ref: str | None = None
    commit: str | None = None  # None for a ref that is not resolved, or a folder without git.
    edits: str | None = None  # A hash of all that is not in the commit.
    time: str = "0"  # The commit's, as YYYYMMDDHHMMSS in UTC.
    patches: tuple[Patch, ...] = ()
    present: bool = True

    @property
    def revision(self) -> str:
        if not self.commit:
            return "unknown"
        return f"{self.commit}-dirty" if self.edits else self.commit

    def is_exactly(self, commit: str) -> bool:
        return self.commit == commit and not self.edits and not self.patches

    def __str__(self) -> str:
        at = self.commit[:12] if self.commit else self.ref
        notes = [
            f"{self.url or self.path}{f' at {at}' if at else ''}",
            *(["uncommitted edits"] if self.commit and self.edits else []),
            *(patch.path.name for patch in self.patches),
        ]
        return " + ".join(notes)


@dataclass(frozen=True, kw_only=True)
class Source:
    version: str
    release: Release  # The interface and limits that apply.
    trees: Mapping[str, Tree]  # "jax", then the repositories that replace those it pins.
    user_bazelrc: str = ""  # The text of the checkout's .bazelrc.user.
    profile_bazelrc: str = ""  # The text of the profile's rc files.
    assumed: bool = False  # Not fetched yet: the version and release are the newest that we know.
    python_package: bool = True  # The checkout can be built into a `jax` wheel.

    @property
    def jax(self) -> Tree:
        return self.trees["jax"]

    @property
    def follows_pins(self) -> bool:
        """Nothing that JAX pins is replaced by something else."""
        return all(
            name == "xla" and tree.is_exactly(self.release.xla)
            for name, tree in self.trees.items()
            if name != "jax"
        )

    @property
    def is_listed_release(self) -> bool:
        """One of the releases in our table, untouched."""
        return self.jax.is_exactly(self.release.commit) and self.follows_pins

    @property
    def is_release(self) -> bool:
        """An upstream release, untouched. It may be newer than our table."""
        tagged = self.is_upstream and self.jax.ref == f"jax-v{self.version}"
        return self.is_listed_release or tagged

    @property
    def is_upstream(self) -> bool:
        """Any of upstream's commits, untouched."""
        fetched = self.jax.url == JAX_URL and not self.jax.patches and self.follows_pins
        return self.is_listed_release or fetched
