"""A channel in an Azure Blob container."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from azure.core import MatchConditions
from azure.core.exceptions import (
    AzureError,
    ClientAuthenticationError,
    HttpResponseError,
    ResourceNotFoundError,
)
from azure.storage.blob import BlobClient, BlobProperties, BlobServiceClient, ContentSettings

from build_support.base import console
from build_support.base.errors import Error
from build_support.index.lease import Lease
from build_support.index.store import Fetched, Progress, Store, headers_for

_LOCK = ".jax-wheels.lock"


class AzureStore:
    remote = True

    def __init__(self, service: BlobServiceClient, container: str, prefix: str = "") -> None:
        self._service = service
        self._container = service.get_container_client(container)
        self._prefix = prefix
        self._lease: Lease | None = None
        self.location = f"{service.url.partition('?')[0].rstrip('/')}/{container}"
        self.url: str | None = self.location

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = self._blob(_LOCK)
        with self._explained():
            if not lock.exists():
                self._create(lock)
            with Lease(lock) as self._lease:
                try:
                    yield
                finally:
                    self._lease = None

    def website(self) -> "AzureStore | None":
        site = AzureStore(self._service, "$web", f"{self._container.container_name}/")
        site._lease = self._lease
        with self._explained():
            try:
                next(site._container.list_blob_names(results_per_page=1).by_page())
            except HttpResponseError as error:
                # It is off, or our credential is for the channel's container alone.
                if error.status_code in (403, 404):
                    return None
                raise
        return site

    def names(self) -> set[str]:
        with self._explained(), suppress(ResourceNotFoundError):
            found = self._container.list_blob_names(name_starts_with=self._prefix or None)
            return {name.removeprefix(self._prefix) for name in found} - {_LOCK}
        return set()

    def sizes(self) -> dict[str, int]:
        with self._explained(), suppress(ResourceNotFoundError):
            found = self._container.list_blobs(name_starts_with=self._prefix or None)
            return {b.name.removeprefix(self._prefix): b.size for b in found if b.name != _LOCK}
        return {}

    def read(self, name: str) -> bytes | None:
        with self._explained(), suppress(ResourceNotFoundError):
            return self._blob(name).download_blob().readall()
        return None

    @contextmanager
    def fetched(self, name: str) -> Iterator[Fetched]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, Path(name).name)
            with self._explained(), file.open("wb") as stream:
                # A killed run may have left a copy under way, which reads as an empty blob.
                properties = self._settled(name)
                self._blob(name).download_blob().readinto(stream)
            yield Fetched(file, properties.last_modified)

    def write(self, name: str, data: bytes) -> None:
        with self._changing(), _unless_a_folder(name):
            self._blob(name).upload_blob(
                data, overwrite=True, content_settings=_settings(name), validate_content=True
            )

    def add(self, name: str, file: Path, progress: Progress) -> bool:
        sent = 0

        def report(total: int, _: int | None) -> None:
            nonlocal sent
            progress(total - sent)
            sent = total

        with self._changing(), _unless_taken(), file.open("rb") as stream:
            self._blob(name).upload_blob(
                stream,
                length=file.stat().st_size,
                overwrite=False,
                content_settings=_settings(name),
                validate_content=True,
                max_concurrency=2,
                progress_hook=report,
            )
            return True
        return False

    def copy(self, name: str, source: Store, source_name: str) -> bool:
        assert isinstance(source, AzureStore)
        blob = self._blob(name)
        with self._changing(), _unless_taken():
            url = source._blob(source_name).url
            blob.start_copy_from_url(url, match_condition=MatchConditions.IfMissing)
            self._settled(name)
            # A copy keeps its source's headers, and the old builder set none.
            blob.set_http_headers(_settings(name))
            return True
        return False

    def delete(self, name: str) -> None:
        with self._changing(), _unless_a_folder(name), suppress(ResourceNotFoundError):
            self._blob(name).delete_blob()

    def _blob(self, name: str) -> BlobClient:
        return self._container.get_blob_client(self._prefix + name)

    def _create(self, lock: BlobClient) -> None:
        with _unless_taken():
            try:
                lock.upload_blob(b"", overwrite=False)
            except ResourceNotFoundError:
                with _unless_taken():
                    self._container.create_container()
                    console.say(f"Created the container {self.location}, which is private")
                lock.upload_blob(b"", overwrite=False)

    def _settled(self, name: str) -> BlobProperties:
        while (properties := self._blob(name).get_blob_properties()).copy.status == "pending":
            time.sleep(1)
        if properties.copy.status not in (None, "success"):
            raise Error(
                f"Azure's copy to {self.location}/{name} ended as {properties.copy.status}.",
                "Delete that empty blob, which no page links to, and run the command again.",
            )
        return properties

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._explained():
            if self._lease:
                self._lease.confirm()
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AzureError as error:
            said = str(error.message).strip().splitlines()[0]
            status = getattr(error, "status_code", None)
            if status in (401, 403) or isinstance(error, ClientAuthenticationError):
                fix = (
                    "Check the credential. A SAS needs read, write, create, delete and list, and "
                    "must not have expired; an identity needs Storage Blob Data Contributor."
                )
            else:
                fix = "Check the account, the sign-in and the network. Running it again is safe."
            raise Error(f"Azure failed on {self.location}: {said}", fix) from error


@contextmanager
def _unless_taken() -> Iterator[None]:
    """Leave the block quietly if what it creates exists."""
    try:
        yield
    except HttpResponseError as error:
        if error.status_code not in (409, 412):
            raise


@contextmanager
def _unless_a_folder(name: str) -> Iterator[None]:
    """An account with real folders may refuse a name that ends in `/`. `address.py` notices."""
    try:
        yield
    except HttpResponseError as error:
        if not (name.endswith("/") and error.status_code in (400, 409)):
            raise


def _settings(name: str) -> ContentSettings:
    content_type, cache_control = headers_for(name)
    return ContentSettings(content_type=content_type, cache_control=cache_control)
