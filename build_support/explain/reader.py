"""Turns a log of any size and encoding into the clean lines that are worth a look."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from build_support.base.errors import UsageError
from build_support.base.text import decode_stream
from build_support.explain.knowledge import Knowledge

CHUNK_SIZE = 1 << 16
TAIL_CHUNKS = 4
LINE_LIMIT = 4000  # A longer line loses its middle, which is a compiler's options.

_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b")
_ESCAPES = re.compile(rb"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


@dataclass(frozen=True)
class LogReader:
    """Yields the end of the log whole. Before that, it yields each line that holds a trigger
    word, and every line while `wants_all()`. None stands for lines that were skipped."""

    stream: BinaryIO
    knowledge: Knowledge
    wants_all: Callable[[], bool]

    def __iter__(self) -> Iterator[str | None]:
        tail: deque[bytes] = deque()
        for block in _blocks(_chunks(self.stream)):
            tail.append(block)
            if len(tail) > TAIL_CHUNKS:
                yield from self._skim(tail.popleft())
        yield from map(self._clean, b"".join(tail).splitlines())

    def _skim(self, block: bytes) -> Iterator[str | None]:
        position = 0
        for trigger in [*sorted(self._triggered(block)), len(block)]:
            while position <= trigger and position < len(block):
                if position == trigger or self.wants_all():
                    end = block.index(b"\n", position)
                    yield self._clean(block[position:end])
                    position = end + 1
                else:
                    yield None
                    position = trigger

    def _triggered(self, block: bytes) -> set[int]:
        """Where those lines start. Searching a block at a time is what makes a large log quick."""
        lowered = block.lower()
        starts = set()
        for word in self.knowledge.triggers:
            found = lowered.find(word)
            while found >= 0:
                starts.add(lowered.rfind(b"\n", 0, found) + 1)
                found = lowered.find(word, lowered.index(b"\n", found))
        return starts

    def _clean(self, line: bytes) -> str:
        text = _CONTROLS.sub("", _shortened(line).decode(errors="replace"))
        return self.knowledge.prefixes.sub("", text, count=1).rstrip()


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    """The log as UTF-8."""
    first = stream.read(CHUNK_SIZE)
    if first.startswith(_ARCHIVES):
        raise UsageError("That is an archive, not a log.", "Unpack it, and name the log inside.")
    chunks = chain([first], iter(lambda: stream.read(CHUNK_SIZE), b""))
    return (text.encode() for text in decode_stream(chunks))


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines without colours, each ending in LF."""
    rest = b""
    for chunk in chunks:
        # NULs are UTF-16 that PowerShell's `>>` has appended to a UTF-8 file.
        data = rest + chunk.replace(b"\0", b"").replace(b"\r", b"\n")
        lines, newline, rest = data.rpartition(b"\n")
        rest = _shortened(rest)
        yield _ESCAPES.sub(b"", lines) + newline
    yield _ESCAPES.sub(b"", rest) + b"\n"


def _shortened(line: bytes) -> bytes:
    half = LINE_LIMIT // 2
    return line if len(line) <= LINE_LIMIT else line[:half] + b" ... " + line[-half:]
