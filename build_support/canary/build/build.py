"""Builds the canary's wheels. Callers cannot tell it from JAX 0.4.25's build/build.py."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import wheels
from options import parse

WINDOWS = sys.platform == "win32"


def program(name, option):
    found = shutil.which(name) or sys.exit(f"ERROR: Cannot find {name}. Name it with {option}.")
    return Path(found).absolute()


def describe_python(executable):
    script = Path(__file__).with_name("target.py")
    python = program(executable, "--python_bin_path")
    return json.loads(subprocess.check_output([python, "-I", script]))


def compiler_flags(options):
    if options.target_cpu not in (None, platform.machine(), f"darwin_{platform.machine()}"):
        sys.exit("ERROR: The canary builds for this machine only: leave out --target_cpu.")
    if options.use_clang:
        clang = program(options.clang_path or "clang", "--clang_path")
        if WINDOWS:
            yield f"--repo_env=BAZEL_LLVM={clang.parents[1].as_posix()}"
            yield "--config=win_clang"
        else:
            yield f"--repo_env=CC={clang}"
    if options.target_cpu_features == "release" and platform.machine() in ("x86_64", "AMD64"):
        yield "--config=avx_windows" if WINDOWS else "--config=avx_posix"
    elif options.target_cpu_features == "native" and WINDOWS:
        print("--target_cpu_features=native is not supported on Windows; ignoring.")
    elif options.target_cpu_features == "native":
        yield "--config=native_arch_posix"


def cuda_flags(options):
    toolkit = options.cuda_path or program("nvcc", "--cuda_path").resolve().parents[1]
    yield "--config=cuda"
    yield "--config=cuda_plugin"
    yield f"--repo_env=CUDA_TOOLKIT_PATH={Path(toolkit).resolve().as_posix()}"
    if options.cuda_compute_capabilities:
        yield f"--repo_env=TF_CUDA_COMPUTE_CAPABILITIES={options.cuda_compute_capabilities}"


def quoted(word):
    """One word of an rc file, where a backslash escapes even between quotes."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def configure(options, python):
    """Paths go into --repo_env alone: anywhere else they would be part of the cache keys."""
    flags = [
        f"--repo_env=PYTHON_INCLUDE={python['include']}",
        f"--repo_env=PYTHON_IMPORT_LIBRARY={python['import_library']}",
        *compiler_flags(options),
        *(cuda_flags(options) if options.enable_cuda else []),
    ]
    # The caller's options are not quoted, since JAX does not quote them.
    lines = [*map(quoted, flags), *options.bazel_options]
    text = "".join(f"build {line}\n" for line in lines)
    (wheels.ROOT / ".jax_configure.bazelrc").write_bytes(text.encode())


def compile_parts(options):
    """Run Bazel once, and return the folder of its outputs."""
    command = [
        str(program(options.bazel_path, "--bazel_path")),
        *options.bazel_startup_options,
        "build",
        "--verbose_failures=true",
        *(["--subcommands"] if options.verbose else []),
        # Whatever the rc files say, the outputs must be at bazel-bin.
        "--experimental_convenience_symlinks=normal",
        "--symlink_prefix=bazel-",
        "--remote_download_outputs=toplevel",
        *(f"//{part}:{target}" for part in options.parts for target in wheels.BINARIES[part]),
    ]
    print(" ".join(command), flush=True)
    with subprocess.Popen(command, cwd=wheels.ROOT) as bazel:
        try:
            code = bazel.wait()
        except KeyboardInterrupt:  # Bazel got it too, and needs a moment to stop in good order.
            code = bazel.wait() or 1
    if code:
        sys.exit(f"build.py: Bazel ended with exit status {code}.")
    return wheels.ROOT / "bazel-bin"


def main():
    options = parse()
    wheels.platform_tag()  # Refuse an unknown machine before compiling.
    python = describe_python(options.python_bin_path)
    configure(options, python)
    if options.configure_only:
        return
    binaries = compile_parts(options)
    options.output_path.mkdir(parents=True, exist_ok=True)
    version = wheels.version()
    for part in options.parts:
        wheel = wheels.pack(
            part,
            binaries=binaries,
            folder=options.output_path,
            version=version,
            python_tag=python["tag"],
            cuda=options.gpu_plugin_cuda_version,
        )
        print(f"Output wheel: {wheel.resolve()}")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    main()
