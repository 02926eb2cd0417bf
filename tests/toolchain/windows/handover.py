"""Windows wheels for a stand-in build.py to hand over, by role."""

import struct

from tests.support import tools
from tests.support.wheels import make_wheel, members_of, pack
from tests.support.wine import dll

TAG = "cp311-cp311-win_amd64"


def _library(export="Kernels"):
    """It has the headers of nvcc's output, which is as far as the audit looks."""
    images = b"".join(
        struct.pack("<HHIQ12xI32x", 2, 0x101, 64, 0, n) for n in (50, 52, 60, 70, 80, 90)
    )
    fat_binary = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(images)) + images
    return dll(export, "kernel32.GetLastError", ".nv_fatb", fat_binary)


def monolithic(folder):
    """The official jaxlib, which has no CUDA, and one such library to pass for the kernels."""
    official = tools.official_wheel("jaxlib==0.4.13", "windows")
    members = members_of(official) | {"jaxlib/stand_in_kernels.dll": _library()}
    return {"jaxlib": pack(folder / official.name, members, "jaxlib-0.4.13.dist-info")}


def three_wheels(folder, version):
    """They have the right shape, and cannot be imported."""
    core = ["xla_extension", "cpu/_lapack", "cpu_feature_guard", "utils", "mlir/_mlir_libs/_mlir"]
    files = {f"jaxlib/{name}.pyd": dll("Nothing", "kernel32.GetLastError") for name in core}
    files |= {f"jaxlib/{name}.py": "" for name in ("__init__", "version", "xla_client")}
    jaxlib = make_wheel(folder, "jaxlib", version, tag=TAG, files=files)

    kernels = ["cuda_plugin_extension", "_linalg", "_prng", "_solver", "_sparse", "_versions"]
    files = {f"jax_cuda12_plugin/{name}.pyd": _library() for name in kernels}
    pin = [f"jax-cuda12-pjrt=={version}"]
    plugin = make_wheel(folder, "jax-cuda12-plugin", version, tag=TAG, files=files, requires=pin)

    entry_points = "[jax_plugins]\nxla_cuda12 = jax_plugins.xla_cuda12\n"
    files = {
        "jax_plugins/xla_cuda12/__init__.py": "",
        "jax_plugins/xla_cuda12/xla_cuda_plugin.dll": _library("GetPjrtApi"),
        f"jax_cuda12_pjrt-{version}.dist-info/entry_points.txt": entry_points,
    }
    pjrt = make_wheel(folder, "jax-cuda12-pjrt", version, tag="py3-none-win_amd64", files=files)
    return {"jaxlib": jaxlib, "plugin": plugin, "pjrt": pjrt}
