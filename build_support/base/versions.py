"""Dotted versions of tools, which need not follow Python's rules."""

import re


def numbers(text: str) -> tuple[int, ...]:
    """A sort key for versions, and for names that hold one. `cpu` has none, and comes first."""
    return tuple(map(int, re.findall(r"\d+", text)))


def is_within(version: str, prefix: str) -> bool:
    """9.1.1 is within 9 and 9.1; 9.10.2 is not within 9.1."""
    return f"{version}.".startswith(f"{prefix}.")
