"""Real Azurite, from npm, on loopback."""

import base64
import datetime
import ipaddress
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import cached, require

VERSION = "3.35.0"  # The last that is made for Node 20.
KEY = base64.b64encode(b"a key for tests, and for nothing else").decode()


@dataclass(frozen=True)
class Account:
    name: str
    endpoint: str
    certificate: Path | None  # With OAuth: the PEM file that clients must trust.

    @property
    def url(self):
        return f"{self.endpoint}/{self.name}"

    @property
    def connection_string(self):
        return f"AccountName={self.name};AccountKey={KEY};BlobEndpoint={self.url};"

    def service(self):
        from azure.storage.blob import BlobServiceClient

        trust = {"connection_verify": str(self.certificate)} if self.certificate else {}
        return BlobServiceClient.from_connection_string(self.connection_string, **trust)


@contextmanager
def azurite(folder, *, oauth=False):
    """Yield an empty `Account`. With `oauth` it is on HTTPS, and also takes `token()`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    main = _installed() / "node_modules/azurite/dist/src/blob/main.js"
    command = [require("node"), main, "--blobHost", "127.0.0.1", "--blobPort", "0", "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    certificate = None
    if oauth:
        certificate, key = _self_signed(folder)
        command += ["--oauth", "basic", "--cert", certificate, "--key", key]
    log = folder / "azurite.log"
    with log.open("wb") as output:
        env = {**os.environ, "AZURITE_ACCOUNTS": f"wheels:{KEY}"}
        server = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not (found := re.search(r"listens on (https?://\S+)\s", log.read_text())):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, "Azurite did not start"
            time.sleep(0.1)
        yield Account("wheels", found[1], certificate)
    finally:
        server.kill()
        server.wait()


def token(lifetime=3600):
    """A JWT with the claims that Azurite checks. It does not check the signature."""
    now = int(time.time())
    claims = {
        "aud": "https://storage.azure.com",
        "iss": "https://sts.windows.net/00000000-0000-0000-0000-000000000000/",
        "iat": now - 60,
        "nbf": now - 60,
        "exp": now + lifetime,
    }
    parts = [json.dumps({"alg": "HS256", "typ": "JWT"}), json.dumps(claims), "unsigned"]
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def _installed():
    npm = require("npm")

    def install(folder):
        options = ["--prefix", folder, "--no-audit", "--no-fund", "--ignore-scripts", "--silent"]
        subprocess.run([npm, "install", *options, f"azurite@{VERSION}"], check=True)

    return cached(f"azurite-{VERSION}", install)


def _self_signed(folder):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(host, critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    plain = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, *plain))
    return folder / "certificate.pem", folder / "key.pem"
