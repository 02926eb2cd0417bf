"""A few things at a time."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKERS = 4


def each(action: Callable[[Item], Result], items: Iterable[Item], threads: bool) -> list[Result]:
    """Results in order. The first failure stops the rest from starting.

    Threads pay only where the work waits or releases the GIL. They are daemons, unlike an
    executor's, so that Ctrl-C need not wait for an upload of gigabytes.
    """
    if not threads:
        return [action(item) for item in items]
    queue = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def work() -> None:
        while not failures:
            try:
                number, item = queue.pop()
            except IndexError:
                return
            try:
                results[number] = action(item)
            except BaseException as error:
                failures.append(error)

    workers = [threading.Thread(target=work, daemon=True) for _ in queue[:WORKERS]]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(0.2)  # Short, since Windows cannot interrupt a wait.
    finally:
        queue.clear()
    if failures:
        raise failures[0]
    return [results[number] for number in sorted(results)]
