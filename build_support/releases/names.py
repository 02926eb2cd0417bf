"""How the projects of a wheel set are named. `package` is `jax`, or `canary`."""

import re
from typing import Literal, NamedTuple

Role = Literal["jaxlib", "plugin", "pjrt", "jax"]


class Project(NamedTuple):
    package: str
    role: Role
    cuda_major: str | None = None

    @property
    def name(self) -> str:
        """As wheel file names spell it."""
        if self.role in ("plugin", "pjrt"):
            return f"{self.package}_cuda{self.cuda_major}_{self.role}"
        return f"{self.package}lib" if self.role == "jaxlib" else self.package


def project_of(name: str) -> Project | None:
    """The place of a project in a set of JAX's or the canary's, or None for any other project."""
    pattern = r"(jax|canary)(?:(lib)|_cuda(\d+)_(plugin|pjrt))?"
    match = re.fullmatch(pattern, re.sub(r"[-_.]+", "_", name.lower()))
    if not match:
        return None
    if match[3]:
        return Project(match[1], "plugin" if match[4] == "plugin" else "pjrt", match[3])
    return Project(match[1], "jaxlib" if match[2] else "jax")
