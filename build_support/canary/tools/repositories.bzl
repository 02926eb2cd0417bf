"""Links Python and the CUDA toolkit into the workspace.

Actions then name them by relative paths, and are cached by their contents, wherever they lie.
Only folders are linked: on Windows those become junctions, which need no privilege.
"""

_PYTHON = """
cc_library(
    name = "headers",
    srcs = {libraries},
    hdrs = glob([folder + "/**/*.h" for folder in {includes}]),
    defines = {defines},
    includes = {includes},
    visibility = ["//visibility:public"],
)
"""

def _local_python(ctx):
    include = ctx.path(_required(ctx, "PYTHON_INCLUDE"))
    if not include.get_child("Python.h").exists:
        fail("Python.h is not in %s: install this Python's development files." % include)
    ctx.symlink(include, "include")
    includes = ["include"]

    # Debian's pyconfig.h forwards to a folder that only Debian's compilers search.
    for triple in ["x86_64-linux-gnu", "aarch64-linux-gnu"]:
        folder = "%s/%s" % (triple, include.basename)
        if ctx.path("%s/%s" % (include.dirname, folder)).exists:
            ctx.symlink("%s/%s" % (include.dirname, folder), "multiarch/" + folder)
            includes = ["include", "multiarch"]

    libraries, defines = [], []
    if ctx.os.environ.get("PYTHON_IMPORT_LIBRARY"):
        library = ctx.path(ctx.os.environ["PYTHON_IMPORT_LIBRARY"])
        ctx.symlink(library.dirname, "libs")
        libraries = ["libs/" + library.basename]

        # On Windows both kinds of Python share their headers.
        defines = ["Py_GIL_DISABLED=1"] if library.basename.endswith("t.lib") else []
    ctx.file("BUILD.bazel", _PYTHON.format(
        defines = defines,
        includes = includes,
        libraries = libraries,
    ))

local_python = repository_rule(
    _local_python,
    environ = ["PYTHON_INCLUDE", "PYTHON_IMPORT_LIBRARY"],
)

_CUDA = """
package(default_visibility = ["//visibility:public"])

HEADERS = glob(["{include}/**/*.h", "{include}/**/*.hpp"])

alias(name = "nvcc", actual = "{nvcc}")

filegroup(name = "compiler_files", srcs = HEADERS + glob({tools}, allow_empty = True))

cc_library(name = "headers", hdrs = HEADERS, includes = ["{include}"])

cc_import(name = "cudart_static", static_library = "{cudart}")
"""

# What nvcc runs and reads. The rest of a toolkit is gigabytes that would all be hashed.
_TOOLS = [
    "bin/crt/*",
    "bin/cudafe++*",
    "bin/fatbinary*",
    "bin/nvcc*",
    "bin/ptxas*",
    "nvvm/bin/cicc*",
    "nvvm/libdevice/*",
    "targets/*/nvvm/bin/cicc",
    "targets/*/nvvm/libdevice/*",
]

def _local_cuda(ctx):
    root = _required(ctx, "CUDA_TOOLKIT_PATH")
    ctx.symlink(root, "toolkit")

    def find(*candidates):
        for candidate in candidates:
            if ctx.path("toolkit/" + candidate).exists:
                return "toolkit/" + candidate
        fail("%s is no complete CUDA toolkit: it has no %s." % (root, candidates[-1]))

    if ctx.os.name.startswith("windows"):
        nvcc = find("bin/nvcc.exe")
        header = find("include/cuda_runtime.h")
        cudart = find("lib/cudart_static.lib", "lib/x64/cudart_static.lib")
    else:
        target = "targets/%s-linux/" % ("sbsa" if ctx.os.arch == "aarch64" else "x86_64")
        nvcc = find("bin/nvcc")
        header = find(target + "include/cuda_runtime.h", "include/cuda_runtime.h")
        cudart = find(*[lib + "/libcudart_static.a" for lib in [target + "lib", "lib", "lib64"]])
    ctx.file("BUILD.bazel", _CUDA.format(
        cudart = cudart,
        include = header.rpartition("/")[0],
        nvcc = nvcc,
        tools = ["toolkit/" + pattern for pattern in _TOOLS],
    ))
    capabilities = _required(ctx, "TF_CUDA_COMPUTE_CAPABILITIES").split(",")
    ctx.file("gpus.bzl", "GPU_FLAGS = %r\n" % [_gencode(name) for name in capabilities])

local_cuda = repository_rule(
    _local_cuda,
    environ = ["CUDA_TOOLKIT_PATH", "TF_CUDA_COMPUTE_CAPABILITIES"],
)

def _gencode(capability):
    """As in JAX: sm_80 is machine code, while compute_80 and 8.0 add PTX for later GPUs."""
    kind, _, number = capability.rpartition("_")
    if not kind and "." in number:
        kind, number = "compute", number.replace(".", "")
    if kind not in ["sm", "compute"] or not number.rstrip("af").isdigit():
        fail("Invalid compute capability: %s" % capability)
    code = "sm_{0}" if kind == "sm" else "[sm_{0},compute_{0}]"
    return ("--generate-code=arch=compute_{0},code=" + code).format(number)

def _required(ctx, name):
    return ctx.os.environ.get(name) or fail("%s is not set: run build/build.py." % name)
