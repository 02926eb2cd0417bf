"""Keeps credentials out of everything that we print or store."""

import re

_MASK = "***"
_PATTERNS = [
    re.compile(r"(?<=://)[^/\s@]+(?=@)"),
    re.compile(r"(?i)(?<=[?&;]sig=)[^&;\s'\"]+"),
    re.compile(r"(?i)(?<=AccountKey=)[^;\s'\"]+"),
    re.compile(r"(?i)(?<=[?&]token=)[^&\s'\"]+"),
    re.compile(r"(?<=Bearer )[\w.~+/=-]{8,}"),
    re.compile(r"(?<=_header[= ])['\"]?[\w-]+=(?:Basic |Bearer )?[^\s'\"]+"),
]
_known: set[str] = set()


def remember(secret: str) -> None:
    """Mask this value from now on, wherever it shows up."""
    if len(secret) >= 6:  # Masking anything shorter would garble ordinary text.
        _known.add(secret)


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, _MASK)
    for pattern in _PATTERNS:
        text = pattern.sub(_MASK, text)
    return text
