"""Packs Bazel's outputs into wheels that are laid out and pinned like JAX's."""

import base64
import datetime
import hashlib
import os
import platform
import runpy
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

_PLATFORM_TAGS = {
    ("linux", "x86_64"): "manylinux2014_x86_64",
    ("linux", "aarch64"): "manylinux2014_aarch64",
    ("win32", "AMD64"): "win_amd64",
    ("darwin", "arm64"): "macosx_11_0_arm64",
}
# How Bazel names a shared library, and how Python names an extension.
_LIBRARY = {"win32": "{}.dll", "darwin": "lib{}.dylib"}.get(sys.platform, "lib{}.so")
_EXTENSION = ".pyd" if sys.platform == "win32" else ".so"
_COMMON = _LIBRARY.format("canary_common")

# Each part is a Bazel package: its targets, and what their outputs are called in the wheel.
BINARIES = {
    "canarylib": {"canary_common": _COMMON, "extension": f"_canary{_EXTENSION}"},
    "plugin": {"extension": f"cuda_plugin_extension{_EXTENSION}"},
    "pjrt": {"xla_cuda_plugin": f"xla_cuda_plugin{Path(_COMMON).suffix}"},
}


def platform_tag():
    host = (sys.platform, platform.machine())
    return _PLATFORM_TAGS.get(host) or sys.exit(f"ERROR: The canary does not build on {host}.")


def version():
    """As in JAX 0.4.25: any value counts, and a nightly beats a release."""
    release = runpy.run_path(str(ROOT / "canary" / "version.py"))["_version"]
    if os.environ.get("JAXLIB_RELEASE") and not os.environ.get("JAXLIB_NIGHTLY"):
        return release
    return f"{release}.dev{datetime.date.today():%Y%m%d}"


def pack(part, *, binaries, folder, version, python_tag, cuda):
    """Write one part's wheel into `folder`. `binaries` is Bazel's bin folder."""
    name = "canarylib" if part == "canarylib" else f"canary_cuda{cuda}_{part}"
    package = f"canary_plugins/xla_cuda{cuda}" if part == "pjrt" else name
    tag = f"{'py3-none' if part == 'pjrt' else python_tag}-{platform_tag()}"
    info = f"{name}-{version}.dist-info"
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {name.replace('_', '-')}",
        f"Version: {version}",
        "Summary: Proves a toolchain for jax-wheels. It is not JAX.",
        "License: Apache-2.0",
        "Requires-Python: >=3.9",
    ]
    if part == "plugin":
        fields.append(f"Requires-Dist: canary-cuda{cuda}-pjrt=={version}")

    members = {f"{package}/{path.name}": path.read_bytes() for path in (ROOT / part).glob("*.py")}
    for target, member in BINARIES[part].items():
        members[f"{package}/{member}"] = (binaries / part / _LIBRARY.format(target)).read_bytes()
    members[f"{package}/version.py"] = _lines(f'__version__ = "{version}"')
    members = dict(sorted(members.items()))
    members[f"{info}/METADATA"] = _lines(*fields)
    members[f"{info}/WHEEL"] = _lines(
        "Wheel-Version: 1.0", "Generator: canary", "Root-Is-Purelib: false", f"Tag: {tag}"
    )
    if part == "pjrt":
        point = f"xla_cuda{cuda} = {package.replace('/', '.')}"
        members[f"{info}/entry_points.txt"] = _lines("[canary_plugins]", point)
    rows = [f"{path},sha256={_digest(data)},{len(data)}" for path, data in members.items()]
    members[f"{info}/RECORD"] = _lines(*rows, f"{info}/RECORD,,")

    wheel = folder / f"{name}-{version}-{tag}.whl"
    _write_zip(wheel, members)
    return wheel


def _lines(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def _digest(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def _write_zip(path, members):
    """No dates, and no compression, whose bytes differ from one zlib to the next."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            entry.external_attr = (0o100755 if name.endswith((".so", ".dylib")) else 0o100644) << 16
            archive.writestr(entry, data)
