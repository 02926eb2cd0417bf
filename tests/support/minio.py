"""Real MinIO, from conda-forge, on loopback."""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests

from build_support.toolchain import conda
from tests.support.servers import free_port
from tests.support.tools import CACHE, cached

VERSION = "2025.01.20"
USER, PASSWORD = "tests", "a-password-for-tests"


@dataclass(frozen=True)
class Server:
    endpoint: str

    @property
    def variables(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
        }

    def client(self):
        import boto3

        return boto3.Session(USER, PASSWORD).client("s3", endpoint_url=self.endpoint)

    def create_bucket(self, name, *, public):
        client = self.client()
        client.create_bucket(Bucket=name)
        if public:
            rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
            statements = [rule | {"Resource": f"arn:aws:s3:::{name}/*"}]
            policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
            client.put_bucket_policy(Bucket=name, Policy=policy)


@contextmanager
def minio(folder):
    """Yield a `Server` with no buckets."""
    folder = Path(folder)
    (folder / "data").mkdir(parents=True)
    port = free_port()
    command = [_installed(), "server", "--quiet", "--address", f"127.0.0.1:{port}"]
    command += ["--certs-dir", folder / "certs", folder / "data"]
    env = {**os.environ, "MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD}
    env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}
    log = folder / "minio.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        server, deadline = Server(f"http://127.0.0.1:{port}"), time.monotonic() + 120
        while not _is_ready(server):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, "MinIO did not start"
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()


def _is_ready(server):
    with suppress(requests.ConnectionError):
        return requests.get(f"{server.endpoint}/minio/health/cluster").ok
    return False


def _installed():
    def install(folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JAX_WHEELS_HOME", str(CACHE / "home"))
            conda.install(folder / "env", [f"minio-server={VERSION}"], "conda-forge", instead="")

    return cached(f"minio-{VERSION}", install) / "env/bin/minio"
