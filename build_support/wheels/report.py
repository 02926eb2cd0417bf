"""What can be wrong with a wheel, and what a check of wheels found."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from build_support.base.errors import Error

Status = Literal["ok", "fail", "skip", "note"]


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


class Finding(NamedTuple):
    status: Status
    name: str  # Of the check, or of the fault.
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        detail = f"{self.detail}\nfix: {self.fix}" if self.fix else self.detail
        return f"{self.status}: {self.name}: {detail}".replace("\n", "\n    ")


def failed(fault: Fault, file_name: str = "") -> Finding:
    detail = f"{file_name}: {fault.detail}" if file_name else fault.detail
    return Finding("fail", fault.name, detail)


def faults(findings: Iterable[Finding]) -> list[str]:
    """The names of the faults, each once."""
    return list(dict.fromkeys(found.name for found in findings if found.status == "fail"))


def some(names: list[str], shown: int = 3) -> str:
    """The start of a list that may be thousands long."""
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
