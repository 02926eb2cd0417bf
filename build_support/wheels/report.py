"""What a check of wheels found."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from build_support.wheels.fault import Fault

Status = Literal["ok", "fail", "skip", "note"]


class Finding(NamedTuple):
    status: Status
    name: str  # Of the check, or of the fault.
    detail: str

    def __str__(self) -> str:
        return f"{self.status}: {self.name}: {self.detail}".replace("\n", "\n    ")


def failed(fault: Fault, file_name: str = "") -> Finding:
    return Finding(
        "fail", fault.name, f"{file_name}: {fault.detail}" if file_name else fault.detail
    )


def faults(findings: Iterable[Finding]) -> list[str]:
    """The names of the faults, each once."""
    return list(dict.fromkeys(found.name for found in findings if found.status == "fail"))


def summary(findings: Iterable[Finding]) -> str:
    count = Counter(found.status for found in findings)
    return f"{count['ok']} passed, {count['fail']} failed, {count['skip']} skipped"
