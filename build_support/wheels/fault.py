"""What can be wrong with a wheel."""

from typing import NamedTuple

from build_support.base.errors import Error


class Fault(NamedTuple):
    name: str  # Short and stable, such as `truncated`. docs/verifying.md lists them.
    detail: str

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"


class BadWheelError(Error):
    """A wheel cannot be read any further."""

    def __init__(self, file_name: str, fault: Fault) -> None:
        super().__init__(f"{file_name}: {fault}", "Download, copy or build the wheel again.")
        self.fault = fault


def some(names: list[str], shown: int = 3) -> str:
    """The start of a list that may be thousands long."""
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
