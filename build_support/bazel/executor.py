"""Asks a remote executor what it is, through the Remote Execution API's GetCapabilities."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from build_support.base.environment import ca_bundle
from build_support.base.errors import Error
from build_support.bazel.caches.remote import Service

_METHOD = "/build.bazel.remote.execution.v2.Capabilities/GetCapabilities"
_TIMEOUT_SECONDS = 8
# Field numbers in remote_execution.proto.
_EXECUTION, _LOW_VERSION, _HIGH_VERSION, _ENABLED = 2, 4, 5, 2


def describe(executor: Service, instance: str) -> str:
    """Raises if it does not answer, or runs no actions."""
    answer = dict(_fields(_ask(executor, instance)))
    if not dict(_fields(answer.get(_EXECUTION, b""))).get(_ENABLED):
        raise Error(
            f"{executor.url} is only a cache, and runs no actions.",
            "Name it with --remote-cache, or check `remote-instance`.",
        )
    low, high = (_version(answer.get(field, b"")) for field in (_LOW_VERSION, _HIGH_VERSION))
    return f"{executor.url} runs actions, with the API versions {low} to {high}"


def _ask(executor: Service, instance: str) -> bytes:
    import grpc

    address = urlsplit(executor.url).netloc
    direct = [("grpc.enable_http_proxy", 0)]  # As Bazel's own connection is.
    if executor.encrypted:
        roots = Path(bundle).read_bytes() if (bundle := ca_bundle()) else None
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(roots), direct)
    else:
        channel = grpc.insecure_channel(address if ":" in address else f"{address}:80", direct)
    name = instance.encode()
    request = bytes([1 << 3 | 2, len(name)]) + name  # Field 1. Settings keep it under 128 bytes.
    headers = tuple(executor.headers().items()) if executor.headers else ()
    try:
        with channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_METHOD)
            return call(request, _TIMEOUT_SECONDS, headers)
    except grpc.RpcError as error:
        raise Error(
            f"The remote executor {executor.url} cannot be used: {error.details()}",
            "Check its address, `remote-instance` and JAX_WHEELS_REMOTE_HEADER, or leave "
            "--remote-executor out. What is already compiled is kept.",
        ) from error


def _version(message: bytes) -> str:
    parts = dict(_fields(message))
    return ".".join(str(int.from_bytes(parts.get(field, b""))) for field in (1, 2))


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The fields of a protocol buffer that holds only numbers, text and other messages."""
    stream = iter(message)

    def number() -> int:
        value = 0
        for position, byte in enumerate(stream):
            value |= (byte & 0x7F) << (7 * position)
            if byte < 0x80:
                break
        return value

    while tag := number():
        value, has_length = number(), tag & 7 == 2
        if has_length:
            yield tag >> 3, bytes(byte for _, byte in zip(range(value), stream, strict=False))
        else:
            yield tag >> 3, value.to_bytes(8).lstrip(b"\0")
