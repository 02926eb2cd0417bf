import os
import ssl

import pytest

from build_support.base import download
from build_support.toolchain import compiler, cuda, cudnn
from tests.support.tools import CACHE
from tests.toolchain.servers import Mirror, Proxy, serving


@pytest.fixture(autouse=True)
def _no_surroundings(monkeypatch):
    """The finders see no toolkit of this machine's, and retries do not wait."""
    monkeypatch.setattr(download, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(cuda, "_USUAL", ())
    monkeypatch.setattr(cudnn, "_USUAL", ())
    monkeypatch.setattr(compiler, "_SIDE_BY_SIDE", ())
    for name in list(os.environ):
        if name.startswith(("CUDA_", "CUDNN_")) or name.upper() == "PROGRAMFILES":
            monkeypatch.delenv(name)


@pytest.fixture
def shared_home(monkeypatch):
    """The home that keeps real tools between test runs."""
    monkeypatch.setenv("JAX_WHEELS_HOME", str(CACHE / "home"))


@pytest.fixture
def path(tmp_path, monkeypatch):
    """An empty folder that is all of PATH."""
    folder = tmp_path / "path"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def plain_network(monkeypatch):
    """No proxy, and no CA bundle."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE", "_CERT_FILE", "PIP_CERT", "_CAINFO")):
            monkeypatch.delenv(name)


@pytest.fixture
def mirror(plain_network):
    with serving(Mirror) as server:
        yield server


@pytest.fixture
def tls_mirror(plain_network, tmp_path):
    """Its certificate comes from the authority in the file `bundle`."""
    import trustme

    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with serving(Mirror, context) as server:
        server.bundle = tmp_path / "company ca.pem"
        authority.cert_pem.write_to_path(server.bundle)
        yield server


@pytest.fixture
def proxy(tls_mirror):
    with serving(Proxy) as server:
        server.upstream = tls_mirror.server_address
        server.url = server.url.replace("//", f"//{Proxy.LOGIN}@")
        yield server
