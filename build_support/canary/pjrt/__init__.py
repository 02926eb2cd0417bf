"""The canary's CUDA library. It is laid out like a PJRT plugin, but JAX cannot use it."""

import ctypes
import os
from pathlib import Path

_ARGUMENTS = (ctypes.POINTER(ctypes.c_float), ctypes.c_int)


class Api(ctypes.Structure):
    _fields_ = [
        ("cuda_version", ctypes.c_int),
        ("square_on_host", ctypes.CFUNCTYPE(None, *_ARGUMENTS)),
        ("square_on_gpu", ctypes.CFUNCTYPE(ctypes.c_char_p, *_ARGUMENTS)),
    ]


def initialize() -> Api:
    name = "xla_cuda_plugin.dll" if os.name == "nt" else "xla_cuda_plugin.so"
    library = ctypes.CDLL(str(Path(__file__).with_name(name)))
    library.GetPjrtApi.restype = ctypes.POINTER(Api)
    return library.GetPjrtApi().contents
