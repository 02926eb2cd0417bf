"""Finds the error that a failed build began with.

A log is a series of Bazel runs, and the last one that failed counts. A run holds failures: each is
an `ERROR:` line with the output below it, or errors that some other tool printed. The first counts.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from build_support.explain.knowledge import Knowledge, Signature

_LINES_READ_AFTER_ERROR = 2000  # These are read even if they hold no trigger word.
_CONTEXT_BEFORE, _CONTEXT_AFTER = 2, 5
_EVIDENCE_WIDTH = 600
# How sure we are that a failure is what stopped the build, from least to most.
_MERE_CONSEQUENCE, _SURVIVED_ERROR, _SURVIVED_BUT_KNOWN, _LOOSE_ERROR, _CERTAIN = range(5)


@dataclass
class Failure:
    heading: str | None = None  # The ERROR line with which Bazel announced it.
    doubtful: bool = False  # It is a follow-on error, or an action printed it and succeeded.
    follow_on: bool = False  # So far it only says that something else went wrong.
    signature: Signature | None = None
    particulars: dict[str, str] = field(default_factory=dict)
    matches: list[str] = field(default_factory=list)  # The lines that the signature matched.
    excerpt: list[str] = field(default_factory=list)  # The first error, with its context.
    has_error: bool = False  # The excerpt holds an error, not only context.
    diagnostic: str | None = None  # That error, if a compiler's. Later ones may follow from it.

    def evidence(self) -> list[str]:
        lines = self.matches or self.excerpt
        if self.heading and self.heading not in lines:
            lines = [self.heading, *lines]
        return [_without_middle(line) for line in lines]

    def conclusive(self) -> bool:
        return self.has_error or bool(self.heading and self.signature)

    def certainty(self) -> int:
        if not self.doubtful:
            identified = self.heading or self.signature or self.diagnostic
            return _CERTAIN if identified else _LOOSE_ERROR
        if self.signature:
            return _SURVIVED_BUT_KNOWN
        return _MERE_CONSEQUENCE if self.follow_on else _SURVIVED_ERROR

    def yields_to(self, later: "Failure") -> bool:
        if self.certainty() != later.certainty():
            return self.certainty() < later.certainty()
        if self.conclusive():
            return False
        # This one is only known words outside any error, or a heading with no error below it.
        return later.conclusive() if self.signature else bool(later.signature)


class FailureSearch:
    def __init__(self, knowledge: Knowledge) -> None:
        self._kinds = knowledge.kinds
        self._signatures = knowledge.signatures
        self._clues: dict[Signature, str] = {}  # The lines that signatures' `after` matched.
        self._needing_clues = [(s, s.after) for s in knowledge.signatures if s.after]
        self._shown_by_notes = [s for s in knowledge.signatures if s.in_notes]
        self._recent: deque[str] = deque(maxlen=_CONTEXT_BEFORE)
        self._lines_to_read = self._context_wanted = 0
        self._of_last_failed_run: Failure | None = None
        self._of_this_run: Failure | None = None
        self._current: Failure | None = None  # The one whose lines are being read.
        self._run_started = self._run_ended = self._action_succeeded = self.succeeded = False

    def wants_all(self) -> bool:
        return self._lines_to_read > 0

    def result(self) -> Failure | None:
        self._close_failure()
        if self._of_this_run and not self._of_this_run.doubtful:
            return self._of_this_run
        return self._of_last_failed_run or self._of_this_run

    def feed(self, line: str | None) -> None:
        if line is None:  # Lines were skipped, so the context has a gap.
            self._recent.clear()
            self._context_wanted = 0
        if not line:
            return
        self._lines_to_read = max(self._lines_to_read - 1, 0)
        for signature, clue in self._needing_clues:
            if clue.search(line):
                self._clues[signature] = line
        if self._is("bazel", line):
            self._close_failure()
            self._action_succeeded = self._is("action-succeeded", line)
        if self._is("success", line):
            self._next_run(succeeded=True)
        elif self._is("start", line):
            if self._run_ended or not self._run_started:
                self._next_run(succeeded=False)
        elif not self._settled():
            self._examine(line)
        if self._is("end", line):
            self._close_failure()
            self._run_ended = True

    def _is(self, kind: str, line: str) -> bool:
        return self._kinds[kind].match(line) is not None

    def _settled(self) -> bool:
        """Whether nothing more in this run can matter."""
        if (first := self._of_this_run) is None or first.doubtful:
            return False
        return self._run_ended or (first.certainty() == _CERTAIN and first.conclusive())

    def _next_run(self, *, succeeded: bool) -> None:
        if self._run_ended:
            self._of_last_failed_run = self.result()
        self._of_this_run = self._current = None
        self._run_started, self._run_ended, self.succeeded = not succeeded, False, succeeded

    def _close_failure(self) -> None:
        closed, self._current = self._current, None
        if closed and (self._of_this_run is None or self._of_this_run.yields_to(closed)):
            self._of_this_run = closed
        self._lines_to_read = self._context_wanted = 0
        self._recent.clear()

    def _examine(self, line: str) -> None:
        failure = self._current
        if self._is("context", line):
            if failure and failure.diagnostic and self._context_wanted:
                self._identify(failure, line, self._match(line, self._shown_by_notes))
            self._add_context(line)
            return
        harmless = self._is("harmless", line) and not self._is("cpu-fallback", line)
        if harmless or (failure is None and self._is("java-trace", line)):
            if failure and failure.has_error:
                self._context_wanted = 0
            return
        follow_on = self._is("follow-on", line)
        signature = self._match(line, self._still_possible(failure))
        is_error = not follow_on and self._is("error", line)
        if failure is None and (signature or is_error or follow_on):
            doubtful = follow_on or self._action_succeeded
            failure = self._current = Failure(doubtful=doubtful, follow_on=follow_on)
            self._lines_to_read, self._context_wanted = _LINES_READ_AFTER_ERROR, _CONTEXT_AFTER
            if is_error and self._is("bazel", line):
                failure.heading = line
        if failure is None:
            self._recent.append(line)
            return
        if failure.follow_on and not follow_on and (signature or is_error):
            failure.follow_on, failure.doubtful = False, self._action_succeeded
        self._identify(failure, line, signature)
        if line is not failure.heading:
            self._add_to_excerpt(failure, line, is_error)

    def _add_to_excerpt(self, failure: Failure, line: str, is_error: bool) -> None:
        diagnostic = is_error and self._is("diagnostic", line)
        if (is_error and not failure.has_error) or (diagnostic and not failure.diagnostic):
            failure.excerpt = [*self._recent, line]
            failure.has_error, failure.diagnostic = True, line if diagnostic else None
            self._lines_to_read, self._context_wanted = _LINES_READ_AFTER_ERROR, _CONTEXT_AFTER
        else:
            self._add_context(line)
            self._recent.append(line)

    def _add_context(self, line: str) -> None:
        if self._current and self._context_wanted:
            self._current.excerpt.append(line)
            self._context_wanted -= 1

    def _still_possible(self, failure: Failure | None) -> Iterable[Signature]:
        if failure and failure.diagnostic:
            return ()
        if failure and failure.has_error:
            return (signature for signature in self._signatures if not signature.symptom)
        return self._signatures

    def _match(self, line: str, signatures: Iterable[Signature]) -> Signature | None:
        for signature in signatures:
            has_clue = not signature.after or signature in self._clues
            if has_clue and signature.particulars(line) is not None:
                return signature
        return None

    def _identify(self, failure: Failure, line: str, signature: Signature | None) -> None:
        if signature and self._outranks(signature, failure.signature):
            failure.signature, failure.particulars = signature, signature.particulars(line) or {}
            clue = [self._clues[signature]] if signature.after else []
            # A note means little without the error that it belongs to.
            error = [failure.diagnostic] if failure.diagnostic else []
            failure.matches = list(dict.fromkeys([*clue, *error, line]))

    def _outranks(self, signature: Signature, other: Signature | None) -> bool:
        return other is None or self._signatures.index(signature) < self._signatures.index(other)


def _without_middle(line: str) -> str:
    half = _EVIDENCE_WIDTH // 2
    return line if len(line) <= _EVIDENCE_WIDTH else f"{line[:half]} ... {line[-half:]}"
