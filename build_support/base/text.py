"""Text as people really save it, and numbers as people read them."""

import codecs
import difflib
from collections.abc import Iterable
from pathlib import Path

from build_support.base.errors import UsageError

_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def sniff_encoding(start: bytes) -> str:
    """The encoding that a file's first bytes point to."""
    for mark, encoding in _BOMS:
        if start.startswith(mark):
            return encoding
    sample = start[:512]
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if sample[offset::2].count(0) > len(sample) / 4:
            return encoding
    return "utf-8"


def read_text(path: Path) -> str:
    """A user's text file, with any byte order mark and any line endings."""
    try:
        data = path.read_bytes()
        text = data.decode(sniff_encoding(data))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}, line {line}: the text is neither UTF-8 nor UTF-16.", "Save it as UTF-8."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A next step for a misspelt name."""
    names = list(choices)
    close = difflib.get_close_matches(word.lower().replace("_", "-"), names, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(names)}."


def human_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def human_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s"
