"""A folder store over HTTP, on loopback."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any

from build_support.base.errors import UsageError
from build_support.index.stores.protocol import headers_for


class _Handler(SimpleHTTPRequestHandler):
    def guess_type(self, path: Any) -> str:
        ours = str(path).endswith((".whl", ".metadata", ".html"))
        return headers_for(str(path))[0] if ours else super().guess_type(path)

    def parse_request(self) -> bool:
        parsed = super().parse_request()
        if parsed:  # A page can change twice within the second that this header can tell apart.
            del self.headers["If-Modified-Since"]
        return parsed

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # The port may serve another folder next.
        super().end_headers()

    def handle(self) -> None:
        with suppress(ConnectionError):  # Installers hang up once they have what they need.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    # On Windows, reuse would let two servers share a port.
    allow_reuse_address = os.name != "nt"
    request_queue_size = 64

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's asks DNS for our name, which can take seconds.


@contextmanager
def serving(folder: Path, port: int = 0) -> Iterator[str]:
    """Yield the URL, with no final slash, under which `folder`'s channels lie."""
    if not folder.is_dir():
        raise UsageError(f"There is no index in {folder}.", "Run `jax-wheels publish` first.")
    try:
        server = _Server(("127.0.0.1", port), functools.partial(_Handler, directory=str(folder)))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {error.strerror}.", "Give another `--port`, or 0."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
