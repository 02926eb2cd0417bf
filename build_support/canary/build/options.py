"""The command line of JAX 0.4.25's build.py."""

import argparse
import sys
from pathlib import Path

_SWITCHES = {
    "verbose": "Show each command that Bazel runs.",
    "use_clang": "Compile with --clang_path, or the clang on PATH.",
    "enable_cuda": "Needed for the plugin and PJRT wheels.",
    "build_gpu_plugin": "Also build the plugin and PJRT wheels.",
    "build_cuda_kernel_plugin": "Build the plugin wheel, and leave canarylib out.",
    "build_cuda_pjrt_plugin": "Build the PJRT wheel, and leave canarylib out.",
    "configure_only": "Only write .jax_configure.bazelrc.",
    "enable_mkl_dnn": "Ignored.",
    "enable_nccl": "Ignored.",
    "remote_build": "Ignored.",
    "enable_rocm": "Refused.",
}
_IGNORED = ["cudnn_path", "cuda_version", "cudnn_version", "rocm_amdgpu_targets", "rocm_path"]


def _boolean(text):
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


def make_parser():
    parser = argparse.ArgumentParser(description="Builds the canary's wheels. They are not JAX.")
    add = parser.add_argument
    for name, purpose in _SWITCHES.items():
        add(f"--{name}", nargs="?", const=True, default=False, type=_boolean, help=purpose)
        add(f"--no{name}", dest=name, action="store_false", default=False)
    for name in _IGNORED:
        add(f"--{name}", help="Ignored.")
    add("--bazel_path", default="bazel")
    add("--bazel_startup_options", action="append", default=[])
    add("--bazel_options", action="append", default=[])
    add("--python_bin_path", default=sys.executable)
    add("--clang_path")
    add("--target_cpu", help="Only this machine's.")
    add("--target_cpu_features", choices=["release", "native", "default"], default="release")
    add("--cuda_path", help="The toolkit. Default: that of the nvcc on PATH.")
    add("--cuda_compute_capabilities", help="Such as sm_80,compute_90.")
    add("--gpu_plugin_cuda_version", choices=["11", "12", "13"], default="12")
    add("--output_path", type=Path, default=Path("dist"))
    add("--editable", action="store_true", help="Refused.")
    return parser


def parse(argv=None):
    """The options, with `parts` naming the wheels to build."""
    parser = make_parser()
    options = parser.parse_args(argv)
    wanted = {
        "canarylib": not (options.build_cuda_kernel_plugin or options.build_cuda_pjrt_plugin),
        "plugin": options.build_gpu_plugin or options.build_cuda_kernel_plugin,
        "pjrt": options.build_gpu_plugin or options.build_cuda_pjrt_plugin,
    }
    options.parts = [part for part in wanted if wanted[part]]
    if options.enable_rocm or options.editable:
        parser.error("the canary has no ROCm build and no editable one")
    if options.enable_cuda and options.parts == ["canarylib"]:
        parser.error("the canary has no monolithic CUDA wheel: add --build_gpu_plugin")
    if not options.enable_cuda and options.parts != ["canarylib"]:
        parser.error("the plugin and PJRT wheels need --enable_cuda")
    return options
