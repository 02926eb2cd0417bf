"""Runs in the environment under test, so it needs only Python 3.9 and its standard library.

`python - FUNCTION ARGUMENTS...` prints what the function returns, as JSON on the last line.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import os
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any


def survey() -> dict[str, Any]:
    """What is installed. Imports none of it."""
    found: dict[str, Any] = {}
    for package in metadata.distributions():
        name = re.sub(r"[-_.]+", "-", package.metadata["Name"] or "").lower()
        # `package.files` would leave out the files that are missing.
        rows = (package.read_text("RECORD") or "").splitlines()
        files = [row.rsplit(",", 2)[0] for row in rows if re.search(r"\.(so|pyd|dll|dylib)", row)]
        facts = {
            "version": package.version or "",
            "files": [str(package.locate_file(file)) for file in files],
            "package": json.loads(package.read_text("jax-wheels.json") or "{}").get("package"),
            "plugins": [p.value for p in package.entry_points if p.group == "jax_plugins"],
        }
        found.setdefault(name, facts)  # The first on the path is the one that is imported.
    return found


def compute(platform: str) -> str:
    os.environ["JAX_PLATFORMS"] = platform
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    jnp = importlib.import_module("jax.numpy")
    x = jnp.arange(1.0, 4.0)
    matrix = jnp.array([[2.0, 1.0, -1.0], [-3.0, -1.0, 2.0], [-2.0, 1.0, 2.0]])
    results = {
        "jit": (jax.jit(lambda v: v * v + 1)(x), [2, 5, 10]),
        "grad": (jax.grad(lambda v: jnp.sum(v**3))(x), [3, 12, 27]),
        "solve": (jnp.linalg.solve(matrix, jnp.array([8.0, -11.0, -3.0])), [2, 3, -1]),
    }
    for name, (result, expected) in results.items():
        if not all(abs(result[i].item() - value) < 1e-2 for i, value in enumerate(expected)):
            raise ArithmeticError(f"{name} gave {result} instead of {expected}")
    device = jax.devices()[0].device_kind
    return f"jax {jax.__version__} got jit, grad and a linear solve right on {device}"


def extensions(*modules: str) -> str:
    """JAX hides a failure to import these, and goes on without the GPU."""
    importlib.import_module("jaxlib.xla_client")
    for module in modules:
        importlib.import_module(module)
    return f"{len(modules)} extension modules import"


class _PjrtApi(ctypes.Structure):
    """How `PJRT_Api` starts."""

    _fields_ = [
        ("size", ctypes.c_size_t),
        ("extensions", ctypes.c_void_p),
        ("version_size", ctypes.c_size_t),
        ("version_extensions", ctypes.c_void_p),
        ("major", ctypes.c_int),
        ("minor", ctypes.c_int),
    ]


def pjrt(library: str, module: str) -> str:
    if not importlib.util.find_spec(module):
        raise ImportError(f"its entry point names {module}, which is not installed")
    function = _load(library).GetPjrtApi
    function.restype = ctypes.POINTER(_PjrtApi)
    api = function().contents
    return f"{Path(library).name} loads and offers PJRT API {api.major}.{api.minor} to {module}"


def driver() -> dict[str, Any]:
    """NVIDIA's driver: the newest CUDA that it runs, and the first GPU's compute capability."""
    name = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
    try:
        cuda = _load(name)
    except OSError:
        return {"problem": f"there is no NVIDIA driver: {name} does not load"}
    if code := cuda.cuInit(0):
        return {"problem": f"the NVIDIA driver finds no GPU to use: cuInit gave error {code}"}
    version, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    cuda.cuDeviceGetAttribute(ctypes.byref(major), 75, 0)  # COMPUTE_CAPABILITY_MAJOR, of GPU 0.
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), 76, 0)
    return {"cuda_major": version.value // 1000, "capability": major.value * 10 + minor.value}


def unloadable(*names: str) -> list[str]:
    """Those libraries that neither the system nor NVIDIA's wheels supply."""
    in_wheels = {path.name for entry in sys.path for path in Path(entry, "nvidia").rglob("*.*")}
    lacking = []
    for name in names:
        try:
            _load(name)
        except OSError:
            lacking.append(name)
    return [name for name in lacking if name not in in_wheels]


def _load(library: str) -> ctypes.CDLL:
    return ctypes.CDLL(library, winmode=0)  # On Windows: search PATH too, as XLA does.


if __name__ == "__main__":
    answer = globals()[sys.argv[1]](*sys.argv[2:])
    print("\n" + json.dumps(answer))
