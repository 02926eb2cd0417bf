"""Says why a build failed, from its log."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from build_support.base.errors import UsageError
from build_support.base.secrets import redact
from build_support.explain.knowledge import load_knowledge
from build_support.explain.reader import LogReader
from build_support.explain.search import FailureSearch


@dataclass(frozen=True, kw_only=True)
class Explanation:
    known: bool = False
    name: str | None = None  # The name of the known failure, which is public.
    out_of_memory: bool = False  # Running fewer jobs at once may cure it.
    cause: str
    fix: str
    evidence: list[str]

    def __str__(self) -> str:
        quoted = [f"  | {line}" for line in self.evidence]
        return "\n".join([self.cause, *quoted, f"Next: {self.fix}"])


def explain_file(path: Path) -> Explanation:
    try:
        with path.open("rb") as stream:
            return explain_stream(stream)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Name a log file.") from error


def explain_stream(stream: BinaryIO) -> Explanation:
    knowledge = load_knowledge()
    search = FailureSearch(knowledge)
    for line in LogReader(stream, knowledge.triggers, wants_all=search.wants_all):
        search.feed(line)
    failure = search.result()
    if failure is None and search.succeeded:
        return Explanation(
            cause="The log shows no failure: Bazel's last build succeeded.",
            fix="If a wheel does not work, run `jax-wheels verify` on it.",
            evidence=[],
        )
    if failure is None:
        return Explanation(
            cause="The log shows no error.",
            fix="Check that it is the whole log, with standard error. If the build just stops, "
            "look at the machine's memory, disk and time limit.",
            evidence=[],
        )
    evidence = [redact(line) for line in failure.evidence()]
    if known := failure.signature:
        return Explanation(
            known=True,
            name=known.name,
            out_of_memory=known.out_of_memory,
            cause=known.cause,
            fix=known.fix,
            evidence=evidence,
        )
    if failure.follow_on:
        return Explanation(
            cause="The build failed, but the log does not say why.",
            fix="Check that it is the whole log, with standard error.",
            evidence=evidence,
        )
    return Explanation(
        cause="This is not a known failure. These lines show the first error.",
        fix="Search JAX's and XLA's issues for that error. `jax-wheels doctor --canary` tells "
        "whether the toolchain works, and `jax-wheels exec` runs Bazel by hand.",
        evidence=evidence,
    )
