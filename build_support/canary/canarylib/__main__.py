"""Runs the compiled code of every installed part of the canary, and checks what it returns."""

import ctypes
import re
import sys
from importlib import import_module, metadata

NUMBERS = range(3, 67)
SQUARES = [number * number for number in NUMBERS]

# These say something about this machine, and nothing about the wheels.
CANNOT_RUN = {
    "cudaErrorNoDevice": "there is no GPU",
    "cudaErrorInsufficientDriver": "there is no NVIDIA driver, or it is too old for this CUDA",
    "cudaErrorStubLibrary": "the NVIDIA driver is only a stub",
    "cudaErrorNoKernelImageForDevice": "it was compiled for other GPUs than this one",
    "cudaErrorUnsupportedPtxVersion": "the driver is too old for the PTX of this CUDA",
}


class Skipped(Exception):
    pass


def expect(what, found, wanted):
    if found != wanted:
        raise ValueError(f"{what} is {found}, not {wanted}")


def pjrt_api(major):
    points = metadata.distribution(f"canary_cuda{major}_pjrt").entry_points
    [point] = [point for point in points if point.group == "canary_plugins"]
    return point.load().initialize()


def check_library():
    extension = import_module("canarylib._canary")
    expect("the headers' Python", extension.built_for(), sys.version_info[:2])
    expect("the sum", extension.sum_of_squares(NUMBERS[0]), sum(SQUARES))
    return f"C++ summed {len(NUMBERS)} squares to {sum(SQUARES)}"


def check_plugin(major):
    python, cuda = import_module(f"canary_cuda{major}_plugin.cuda_plugin_extension").built_for()
    expect("the headers' Python", python, sys.version_info[:2])
    expect("the headers' CUDA", cuda // 1000, major)
    expect("the PJRT library's CUDA", pjrt_api(major).cuda_version, cuda)
    return f"compiled for CUDA {major}.{cuda % 1000 // 10}"


def squares(function):
    values = (ctypes.c_float * len(NUMBERS))(*NUMBERS)
    return function(values, len(values)), list(values)


def check_pjrt(major):
    api = pjrt_api(major)
    expect("the library's CUDA", api.cuda_version // 1000, major)
    expect("the result", squares(api.square_on_host)[1], SQUARES)
    return f"host code from nvcc squared {len(NUMBERS)} numbers"


def check_kernel(major):
    status, values = squares(pjrt_api(major).square_on_gpu)
    if status.decode() in CANNOT_RUN:
        raise Skipped(f"not run, as {CANNOT_RUN[status.decode()]}")
    expect("CUDA's answer", status.decode(), "cudaSuccess")
    expect("the result", values, SQUARES)
    return f"the GPU squared {len(NUMBERS)} numbers"


def checks():
    yield "canarylib", check_library, ()
    names = {(found.metadata["Name"] or "").replace("-", "_") for found in metadata.distributions()}
    for name in sorted(names):
        match = re.fullmatch(r"canary_cuda(\d+)_(plugin|pjrt)", name)
        if match:
            arguments = (int(match[1]),)
            yield name, check_plugin if match[2] == "plugin" else check_pjrt, arguments
            if match[2] == "pjrt":
                yield f"CUDA {match[1]} kernel", check_kernel, arguments


def main():
    failed = False
    for name, check, arguments in checks():
        try:
            line = f"ok: {name}: {check(*arguments)}"
        except Skipped as reason:
            line = f"skip: {name}: {reason}"
        except Exception as error:
            line = f"fail: {name}: {' '.join(str(error).split())}"
            failed = True
        print(line, flush=True)  # The next part may crash the process.
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
