"""The lock on an Azure channel: a short lease, renewed for as long as we live."""

import random
import threading
import time
from contextlib import suppress

from azure.core.exceptions import AzureError, HttpResponseError
from azure.storage.blob import BlobClient, BlobLeaseClient

from build_support.base import console
from build_support.base.errors import Error

# Azure's shortest, and the longest that a dead publisher holds up the rest.
SECONDS = 15
RENEW_SECONDS = 4


class Lease:
    def __init__(self, blob: BlobClient) -> None:
        self._lease = BlobLeaseClient(blob)
        self._renewed = 0.0
        self._done = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> "Lease":
        if not self._acquire():
            console.say("Waiting for another publisher to finish with this channel")
            while not self._acquire():
                time.sleep(random.uniform(0.2, 1))
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._keeper.join(5)
        with suppress(AzureError):  # It runs out by itself.
            self._lease.release(retry_total=0)

    def confirm(self) -> None:
        """Call before each change: a process that was suspended may have lost its turn."""
        # The wall clock, since the monotonic one stands still while a laptop sleeps.
        if abs(time.time() - self._renewed) < SECONDS / 2:
            return
        try:
            self._renew()
        except HttpResponseError as error:
            if error.status_code != 409:
                raise
            raise Error(
                "This run stalled, and another publisher took over the channel.",
                "Run it again to finish the job.",
            ) from error

    def _acquire(self) -> bool:
        asked = time.time()
        try:
            self._lease.acquire(SECONDS)
        except HttpResponseError as error:
            if error.status_code != 409:
                raise
            return False
        self._renewed = asked
        return True

    def _renew(self) -> None:
        asked = time.time()
        self._lease.renew()
        self._renewed = asked

    def _keep(self) -> None:
        while not self._done.wait(RENEW_SECONDS):
            with suppress(AzureError):  # `confirm` reports it, if it lasts.
                self._renew()
