"""Stand-ins for where tokens come from: `az`, GitHub's OIDC endpoint and Entra, on loopback."""

import json
import os
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.azurite import token

JOB_TOKEN = "the-job's-request-token"
_AZ = """#!/bin/sh
cat "$0.json" 2>/dev/null && exit
echo "ERROR: AADSTS700024: Client assertion is not within its valid time range." >&2
exit 1
"""


def fake_az(folder, monkeypatch, access_token):
    """Put an `az` first on PATH. It is signed in until the returned file is deleted."""
    folder.mkdir()
    (folder / "az").write_text(_AZ)
    (folder / "az").chmod(0o755)
    (folder / "az.json").write_text(json.dumps({"accessToken": access_token, "expires_on": 2**32}))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder / "az.json"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = (self.headers["Authorization"], parse_qs(urlsplit(self.path).query))
        wanted = (f"Bearer {JOB_TOKEN}", {"v": ["2"], "audience": ["api://AzureADTokenExchange"]})
        self._answer(asked == wanted, {"value": "assertion"})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        valid = form["client_assertion"] == ["assertion"] and form["client_id"] == ["client"]
        self._answer(valid, {"access_token": token(), "expires_in": 3600, "token_type": "Bearer"})

    def _answer(self, valid, body):
        self.send_response(200 if valid else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body if valid else {"error": "refused"}).encode())


@contextmanager
def actions_job(certificate, monkeypatch):
    """The variables of a job that may sign in to Azure, and a server behind them."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        url = f"https://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", url)
        monkeypatch.setenv("AZURE_TENANT_ID", "tenant")
        monkeypatch.setenv("AZURE_CLIENT_ID", "client")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{url}/oidc?v=2")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", JOB_TOKEN)
        try:
            yield
        finally:
            server.shutdown()
