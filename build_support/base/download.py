"""Downloads that are verified, retried and resumed. A folder or a file: URL works as a mirror."""

import io
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import urlsplit

from build_support.base import console, environment, files
from build_support.base.errors import Error, UsageError

if TYPE_CHECKING:
    import requests

_PAUSES = (1, 3, 8)
_TIMEOUTS = (15, 60)  # To connect, and between two packets.
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}
_CHUNK = 1 << 16


def join(mirror: str, *parts: str) -> str:
    """A file's address on a mirror. A query, such as an access token, stays at the end."""
    base, mark, query = mirror.partition("?")
    return "/".join([base.rstrip("/"), *parts]) + mark + query


def read(url: str, *, fix: str) -> bytes:
    """A small file."""
    buffer = io.BytesIO()
    _copy(url, buffer, fix, quiet=True)
    return buffer.getvalue()


def fetch(url: str, target: Path, sha256: str, *, fix: str) -> None:
    """Make `target` the file with that hash. The caller keeps other processes away from it."""
    if target.exists() and files.sha256(target) == sha256.lower():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.part")
    # What an earlier run left may be another file's beginning, so a fresh start gets a turn too.
    for _ in range(2 if partial.exists() else 1):
        with partial.open("ab") as file:
            _copy(url, file, fix, quiet=False)
        if (actual := files.sha256(partial)) == sha256.lower():
            files.replace(partial, target)
            return
        files.remove(partial)
    raise mismatch(url, actual, sha256, fix)


def mismatch(url: str, actual: str, expected: str, fix: str) -> Error:
    return Error(
        f"{url} has the SHA-256 {actual}, and should have {expected}.",
        f"It is damaged, or a proxy or mirror sent something else. {fix}",
    )


def unreadable_bundle(bundle: str | None) -> Error:
    return UsageError(
        f"The CA bundle {bundle} is missing, or holds no PEM certificates.",
        "Correct the variable that names it: REQUESTS_CA_BUNDLE, SSL_CERT_FILE or the like.",
    )


def _copy(url: str, file: BinaryIO, fix: str, *, quiet: bool) -> None:
    if urlsplit(url).scheme in ("http", "https"):
        _with_retries(url, lambda session: _receive(session, url, file, quiet), fix)
        return
    from urllib.request import url2pathname

    path = Path(url2pathname(urlsplit(url).path) if url.startswith("file:") else url)
    _rewind(file)
    try:
        with path.expanduser().open("rb") as source:
            shutil.copyfileobj(source, file)
    except OSError as error:
        raise Error(f"Cannot copy {path}: {error.strerror}.", fix) from error


def _rewind(file: BinaryIO) -> None:
    file.seek(0)
    file.truncate()


def _with_retries(url: str, attempt: Callable[["requests.Session"], None], fix: str) -> None:
    import requests

    with _session() as session:
        for pause in (*_PAUSES, None):
            try:
                attempt(session)
                return
            except requests.RequestException as error:
                cause, advice, passing = _diagnose(error)
                if pause is None or not passing:
                    raise Error(f"Cannot download {url}: {cause}.", f"{advice} {fix}") from error
                console.warn(f"{url}: {cause}; trying again")
                time.sleep(pause)


def _diagnose(error: "requests.RequestException") -> tuple[str, str, bool]:
    """The cause, what to check, and whether it may pass by itself."""
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"the server answered {status}", "Check the address.", status in _WORTH_RETRYING
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        advice = "Behind a proxy that inspects TLS, set SSL_CERT_FILE to your CA bundle."
        return "its certificate is not trusted", advice, False
    root: BaseException = error
    while deeper := root.__cause__ or root.__context__:
        root = deeper
    via = "the proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
    return f"{via}{root}", "Check the network and HTTPS_PROXY.", not isinstance(error, ValueError)


def _session() -> "requests.Session":
    import ssl

    import requests

    bundle = environment.ca_bundle()
    try:
        # Without a named bundle: the system's certificates, to which requests adds its own.
        context = ssl.create_default_context(**_locations(bundle))
    except OSError as error:
        raise unreadable_bundle(bundle) from error

    class Adapter(requests.adapters.HTTPAdapter):
        def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
            host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
            return host, {**pool, "ssl_context": context}

    session = requests.Session()
    session.mount("https://", Adapter())
    return session


def _locations(bundle: str | None) -> dict[str, Any]:
    return {"capath" if bundle and Path(bundle).is_dir() else "cafile": bundle}


def _receive(session: "requests.Session", url: str, file: BinaryIO, quiet: bool) -> None:
    """Add to `file` what it still lacks."""
    headers = {"Accept-Encoding": "identity"}
    if file.tell():
        headers["Range"] = f"bytes={file.tell()}-"
    verify = environment.ca_bundle() or True
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUTS, verify=verify) as reply:
        if reply.status_code == 416 and file.tell():
            return  # Nothing is lacking.
        reply.raise_for_status()
        if url.startswith("https:") and not reply.url.startswith("https:"):
            raise Error(f"{url} redirects to an address without TLS.", "Use another mirror.")
        if reply.status_code != 206:
            _rewind(file)
        if quiet:
            file.writelines(reply.iter_content(_CHUNK))
            return
        length = reply.headers.get("Content-Length", "")
        name = urlsplit(url).path.rpartition("/")[2]
        with console.transfer(
            f"Downloading {name}", int(length) if length.isdigit() else None
        ) as add:
            for chunk in reply.iter_content(_CHUNK):
                add(file.write(chunk))
