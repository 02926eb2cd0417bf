"""Carries news of a failing remote cache, from any thread, to the build's report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from build_support.base import console

_listeners: list[Callable[[str], None]] = [console.warn]


def announce(reason: str) -> None:
    _listeners[-1](reason)


@contextmanager
def heard_by(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
