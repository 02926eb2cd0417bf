"""A mirror and a proxy on loopback."""

import base64
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)


class Mirror(Quiet):
    """Serves `server.files`, after the `server.faults`: a status, "cut", or a URL to go to."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        body = self.server.files.get(self.path.partition("?")[0].lstrip("/"))
        fault = self.server.faults.pop(0) if self.server.faults else None
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        if isinstance(fault, int) or body is None:
            self.answer(fault or 404)
        elif fault == "cut":
            self.answer(200, body[: len(body) // 2], length=len(body))
        elif fault:
            self.answer(302, Location=fault)
        elif start >= len(body):
            self.answer(416)
        else:
            self.answer(206 if start else 200, body[start:])


class Proxy(Quiet):
    """Tunnels to `server.upstream`, whatever is asked for, given the password."""

    LOGIN = "someone:sesame42"

    def do_CONNECT(self):
        expected = f"Basic {base64.b64encode(self.LOGIN.encode()).decode()}"
        if self.headers["Proxy-Authorization"] != expected:
            self.answer(407, Proxy_Authenticate='Basic realm="proxy"')
            return
        self.server.requests.append(self.path)
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            peers = {self.connection: upstream, upstream: self.connection}
            while ready := select.select(list(peers), [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                peers[ready[0]].sendall(data)


@contextmanager
def serving(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.files, server.faults, server.requests = {}, [], []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
