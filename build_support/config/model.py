"""What every table of `jax-wheels.toml` has in common."""

from typing import Annotated

import msgspec


class Table(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """Keys are the field names with hyphens."""


def about(description: str, metavar: str | None = None) -> msgspec.Meta:
    """The one description of a setting, for `--help`, the schema and the reference."""
    return msgspec.Meta(description=description, extra={"metavar": metavar})


# `title` says in words what `pattern` accepts, for the error message.
PythonVersion = Annotated[
    str, msgspec.Meta(pattern=r"^3\.\d{1,2}t?$", title='a Python such as "3.11" or "3.14t"')
]
CudaVersion = Annotated[
    str, msgspec.Meta(pattern=r"^(cpu|\d\d\.\d)$", title='"cpu" or a CUDA such as "12.1"')
]
DottedVersion = Annotated[
    str, msgspec.Meta(pattern=r"^\d+(\.\d+)*$", title='a version such as "9.1.1"')
]
Name = Annotated[
    str, msgspec.Meta(pattern=r"^[A-Za-z0-9][\w.-]*$", title="letters, digits, '.', '_' and '-'")
]
