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
GpuTarget = Annotated[
    str,
    msgspec.Meta(
        pattern=r"^((sm|compute)_\d{2,3}[af]?|\d{1,2}\.\d|(?![Ss][Mm])[A-Za-z][A-Za-z0-9 -]*)$",
        title='a GPU target such as "sm_80", "compute_90", "8.6", "A100" or "native"',
    ),
]
BazelOption = Annotated[
    str, msgspec.Meta(pattern=r"^--?[^\s=]+(=.*)?$", title='one option, with any value after "="')
]
Size = Annotated[str, msgspec.Meta(pattern=r"^\d+ ?[kMGT]B$", title='a size such as "50GB"')]
Manylinux = Annotated[
    str, msgspec.Meta(pattern=r"^(2014|2[_.]\d\d)$", title='a level such as "2_28" or "2014"')
]
Name = Annotated[
    str, msgspec.Meta(pattern=r"^[A-Za-z0-9][\w.-]*$", title="letters, digits, '.', '_' and '-'")
]
