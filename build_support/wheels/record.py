"""The build record that each wheel of ours carries in its dist-info."""

from typing import Literal

import msgspec

FORMAT = 1


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """What went into a wheel. It holds no secret, user name, local path or clock time."""

    format: int = FORMAT
    key: str
    origin: Literal["compiled", "upstream"] = "compiled"
    package: str = "jax"
    version: str
    # By repository ("jax", "xla", ...): its commit, with "-dirty" after uncommitted edits.
    commits: dict[str, str] = {}
    # By "repository/file name": its SHA-256.
    patches: dict[str, str] = {}
    # By tool ("bazel", "compiler", "cuda", "cudnn"): the version that ran.
    toolchain: dict[str, str] = {}
    cuda: str | None = None
    cudnn: str | None = None
    gpu_targets: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
