"""Bazel's credential helper: relays a request to `credentials.py`. Standard library only."""

import contextlib
import json
import os
import socket
import sys


def read_request() -> dict[str, str]:
    """Only up to the end of its JSON, since older Bazels on Windows never close our input."""
    received = b""
    while chunk := os.read(sys.stdin.fileno(), 1 << 16):
        received += chunk
        with contextlib.suppress(ValueError):
            return dict(json.loads(received))
    sys.exit("Bazel's request is incomplete.")


def main() -> str | None:
    uri = read_request()["uri"]
    address = ("127.0.0.1", int(os.environ["JAX_WHEELS_HELPER_PORT"]))
    try:
        with socket.create_connection(address) as link, link.makefile("rb") as reply:
            link.sendall(f"{os.environ['JAX_WHEELS_HELPER_KEY']} {uri}\n".encode())
            answer = reply.read()
    except OSError:
        answer = b""
    sys.stdout.buffer.write(answer)
    return None if answer else "The jax-wheels process that holds the credentials does not answer."


if __name__ == "__main__":
    sys.exit(main())
