import hashlib
import os

import pytest

from build_support.base import download
from build_support.base.errors import Error, UsageError

BODY = bytes(range(256)) * 2048
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def fetch(tmp_path):
    def fetch(server):
        server.files.setdefault("tool.bin", BODY)
        download.fetch(f"{server.url}/tool.bin", tmp_path / "got" / "tool", SHA256, fix="Go on.")
        return (tmp_path / "got" / "tool").read_bytes()

    return fetch


def test_a_finished_download_is_not_repeated(mirror, fetch, capsys):
    assert fetch(mirror) == fetch(mirror) == BODY
    assert len(mirror.requests) == 1
    assert "Downloading tool.bin (524.3 kB)" in capsys.readouterr().err


def test_a_download_retries_and_resumes_where_the_connection_broke(mirror, fetch):
    mirror.faults += [503, "cut"]
    assert fetch(mirror) == BODY
    assert [span for _, span in mirror.requests] == [None, None, f"bytes={len(BODY) // 2}-"]


@pytest.mark.parametrize("left", [BODY[:100], BODY, b"another file", BODY + b"more"], ids=len)
def test_any_partial_file_of_an_earlier_run_leads_to_the_right_file(mirror, fetch, tmp_path, left):
    (tmp_path / "got").mkdir()
    (tmp_path / "got" / "tool.part").write_bytes(left)
    assert fetch(mirror) == BODY


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (403, 1), (503, 4)])
def test_only_temporary_faults_are_retried(mirror, fetch, status, attempts):
    mirror.faults += [status] * 9
    with pytest.raises(Error, match=rf"(?s)answered {status}.*Go on"):
        fetch(mirror)
    assert len(mirror.requests) == attempts


def test_a_wrong_hash_leaves_nothing(mirror, fetch, tmp_path):
    mirror.files["tool.bin"] = b"<html>Please log in</html>"
    with pytest.raises(Error, match=f"should have {SHA256}"):
        fetch(mirror)
    assert not list((tmp_path / "got").iterdir())


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"])
def test_tls_is_verified_against_the_users_bundle(tls_mirror, fetch, monkeypatch, variable):
    # Wine's own check of a certificate chain ends in another error than that of Windows.
    cause = "Cannot download" if "WINEPREFIX" in os.environ else "(?s)not trusted.*SSL_CERT_FILE"
    with pytest.raises(Error, match=cause):
        fetch(tls_mirror)
    monkeypatch.setenv(variable, str(tls_mirror.bundle))
    assert fetch(tls_mirror) == BODY


def test_a_missing_bundle_is_named(tls_mirror, fetch, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "gone.pem")
    with pytest.raises(UsageError, match=r"gone\.pem"):
        fetch(tls_mirror)


def test_a_redirect_may_not_drop_tls(tls_mirror, mirror, fetch, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_mirror.bundle))
    mirror.files["tool.bin"] = BODY
    tls_mirror.faults.append(f"{mirror.url}/tool.bin")
    with pytest.raises(Error, match="without TLS"):
        fetch(tls_mirror)


def test_the_proxy_is_used(tls_mirror, proxy, fetch, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_mirror.bundle))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert fetch(tls_mirror) == BODY
    assert proxy.requests == [f"127.0.0.1:{tls_mirror.server_port}"]


def test_a_folder_is_a_mirror(tmp_path):
    folder = tmp_path / "my mirror"
    folder.mkdir()
    (folder / "a").write_bytes(b"a")
    for mirror in (str(folder), folder.as_uri() + "/"):
        assert download.read(download.join(mirror, "a"), fix="") == b"a"
        with pytest.raises(Error, match="Cannot copy"):
            download.read(download.join(mirror, "b"), fix="")


def test_a_mirrors_token_is_sent_and_never_shown(mirror, capsys):
    mirror.faults.append(503)
    with pytest.raises(Error):
        download.read(download.join(f"{mirror.url}/m?sig=hushhush", "a"), fix="")
    assert mirror.requests[0][0] == "/m/a?sig=hushhush"
    assert "hushhush" not in capsys.readouterr().err
