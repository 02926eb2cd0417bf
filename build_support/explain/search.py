"""Finds the error that a failed build began with.

A log is a series of Bazel runs, and the last one that failed counts. A run holds failures: each is
an `ERROR:` line with the output below it, or errors that some other tool printed. The first counts.
"""

from collections import deque
from dataclasses import dataclass, field

from build_support.explain.knowledge import Knowledge, Signature

_ATTENTION = 2000  # After an error, this many lines are read whether or not they hold a trigger.
_BEFORE, _AFTER = 2, 5  # Lines of context.
_WIDTH = 600
_CONSEQUENCE, _SURVIVED, _SUSPECT, _STRAY, _FIRM = range(5)


@dataclass
class Failure:
    heading: str | None = None  # Bazel's ERROR line.
    doubtful: bool = False  # Printed by an action that succeeded, or a mere consequence.
    follow_on: bool = False
    signature: Signature | None = None
    matches: list[str] = field(default_factory=list)  # The lines that the signature matched.
    excerpt: list[str] = field(default_factory=list)  # The first error, with its context.
    detailed: bool = False  # The excerpt holds an error line.
    diagnosed: bool = False  # It is a compiler's or linker's, so later ones may follow from it.

    def evidence(self) -> list[str]:
        lines = self.matches or self.excerpt
        if self.heading and self.heading not in lines:
            lines = [self.heading, *lines]
        half = _WIDTH // 2
        return [x if len(x) <= _WIDTH else f"{x[:half]} ... {x[-half:]}" for x in lines]

    def conclusive(self) -> bool:
        return self.detailed or bool(self.heading and self.signature)

    def weight(self) -> int:
        """How surely this is what stopped the build."""
        if not self.doubtful:
            return _FIRM if self.heading or self.signature or self.diagnosed else _STRAY
        if self.signature:
            return _SUSPECT
        return _CONSEQUENCE if self.follow_on else _SURVIVED

    def yields_to(self, later: "Failure") -> bool:
        if self.weight() != later.weight():
            return self.weight() < later.weight()
        if self.conclusive():
            return False
        # Known words outside any error may be chatter, and a bare "action failed" is no cause.
        return later.conclusive() if self.signature else bool(later.signature)


class Search:
    def __init__(self, knowledge: Knowledge) -> None:
        self._kinds = knowledge.kinds
        self._signatures = knowledge.signatures
        self._clues: dict[Signature, str] = {}  # The lines that signatures' `after` matched.
        self._conditional = [(s, s.after) for s in knowledge.signatures if s.after]
        self._recent: deque[str] = deque(maxlen=_BEFORE)
        self._attention = 0
        self._context_wanted = 0
        self._earlier: Failure | None = None  # Of the last run that failed.
        self._first: Failure | None = None  # Of this run.
        self._open: Failure | None = None
        self._started = self._ended = self._action_succeeded = self.succeeded = False

    def wants_all(self) -> bool:
        return self._attention > 0

    def result(self) -> Failure | None:
        self._close()
        first = self._first
        return first if first and not (first.doubtful and self._earlier) else self._earlier

    def feed(self, line: str | None) -> None:
        if line is None:
            self._recent.clear()
            self._context_wanted = 0
        if not line:
            return
        self._attention = max(self._attention - 1, 0)
        for signature, clue in self._conditional:
            if clue.search(line):
                self._clues[signature] = line
        if self._is("bazel", line):
            self._close()
            self._action_succeeded = self._is("action-succeeded", line)
        if self._is("success", line):
            self._next_run(succeeded=True)
        elif self._is("start", line):
            if self._ended or not self._started:
                self._next_run(succeeded=False)
        elif not self._settled():
            self._examine(line)
        if self._is("end", line):
            self._close()
            self._ended = True

    def _is(self, kind: str, line: str) -> bool:
        return self._kinds[kind].match(line) is not None

    def _settled(self) -> bool:
        """Whether nothing more in this run can matter."""
        first = self._first
        if first is None or first.doubtful:
            return False
        return self._ended or (first.weight() == _FIRM and first.conclusive())

    def _next_run(self, *, succeeded: bool) -> None:
        if self._ended:
            self._earlier = self.result()
        self._first = self._open = None
        self._started, self._ended, self.succeeded = not succeeded, False, succeeded

    def _close(self) -> None:
        if self._open and (self._first is None or self._first.yields_to(self._open)):
            self._first = self._open
        self._open = None
        self._attention = self._context_wanted = 0
        self._recent.clear()

    def _examine(self, line: str) -> None:
        failure = self._open
        if self._is("context", line):
            self._add_context(line)
            return
        if self._is("harmless", line) or (failure is None and self._is("java-trace", line)):
            if failure and failure.detailed:
                self._context_wanted = 0
            return
        follow_on = self._is("follow-on", line)
        signature = None if failure and failure.diagnosed else self._match(line)
        is_error = not follow_on and self._is("error", line)
        if failure is None and (signature or is_error or follow_on):
            doubtful = follow_on or self._action_succeeded
            failure = self._open = Failure(doubtful=doubtful, follow_on=follow_on)
            self._attention, self._context_wanted = _ATTENTION, _AFTER
            if is_error and self._is("bazel", line):
                failure.heading = line
        if failure is None:
            self._recent.append(line)
            return
        if failure.follow_on and not follow_on and (signature or is_error):
            failure.follow_on, failure.doubtful = False, self._action_succeeded
        if signature and self._outranks(signature, failure.signature):
            failure.signature = signature
            failure.matches = [*filter(None, [self._clues.get(signature)]), line]
        if line is not failure.heading:
            self._note(failure, line, is_error)

    def _note(self, failure: Failure, line: str, is_error: bool) -> None:
        diagnostic = is_error and self._is("diagnostic", line)
        if (is_error and not failure.detailed) or (diagnostic and not failure.diagnosed):
            failure.excerpt = [*self._recent, line]
            failure.detailed, failure.diagnosed = True, diagnostic
            self._attention, self._context_wanted = _ATTENTION, _AFTER
        else:
            self._add_context(line)
            self._recent.append(line)

    def _add_context(self, line: str) -> None:
        if self._open and self._context_wanted:
            self._open.excerpt.append(line)
            self._context_wanted -= 1

    def _match(self, line: str) -> Signature | None:
        for signature in self._signatures:
            for pattern in signature.patterns:
                if pattern.search(line) and (not signature.after or signature in self._clues):
                    return signature
        return None

    def _outranks(self, signature: Signature, other: Signature | None) -> bool:
        return other is None or self._signatures.index(signature) < self._signatures.index(other)
