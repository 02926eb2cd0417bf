"""The lock on a remote channel: a short lease, which we renew for as long as we live."""

import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from build_support.base import console
from build_support.base.errors import Error

LOCK = ".jax-wheels.lock"
# Azure's shortest lease. A publisher that dies holds up the others for no longer than this.
SECONDS = 15
RENEW_SECONDS = 4


class Lease(ABC):
    _renewed = 0.0

    @abstractmethod
    def acquire(self) -> bool:
        """False if another publisher holds it."""

    @abstractmethod
    def renew(self) -> bool:
        """False if another publisher has taken it over."""

    @abstractmethod
    def release(self) -> None: ...

    def __enter__(self) -> Self:
        if not self._timed(self.acquire):
            console.say("Waiting for another publisher to finish with this channel")
            while not self._timed(self.acquire):
                time.sleep(random.uniform(0.2, 1))
        self._done = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._keeper.join(5)
        with suppress(Error):  # A lease that we cannot release runs out by itself.
            self.release()

    def confirm(self) -> None:
        """Call this before each change, since a suspended process may have lost its turn."""
        # This needs the wall clock: the monotonic one stands still while a laptop sleeps.
        fresh = abs(time.time() - self._renewed) < SECONDS / 2
        if self._done.is_set() or not (fresh or self._timed(self.renew)):
            raise Error(
                "This run stalled, and another publisher took over the channel.",
                "Run it again to finish the job.",
            )

    def _timed(self, request: Callable[[], bool]) -> bool:
        asked = time.time()
        if granted := request():
            self._renewed = asked
        return granted

    def _keep(self) -> None:
        while not self._done.wait(RENEW_SECONDS):
            with suppress(Error):  # If the failure lasts, `confirm` reports it.
                self._timed(self.renew)
