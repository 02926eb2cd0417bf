"""Compiles one CUDA file with nvcc and Bazel's own C++ compiler. It needs no shell."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@local_cuda//:gpus.bzl", "GPU_FLAGS")

def _cuda_object(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)

    # On Windows this is Visual Studio's PATH, INCLUDE and TEMP.
    env = cc_common.get_environment_variables(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.empty_variables(),
    )
    flags = ["-c", ctx.file.src.path, "-O2"] + GPU_FLAGS

    # nvcc takes no clang-cl, and then finds cl.exe on that PATH.
    if toolchain.compiler != "clang-cl":
        flags += ["-ccbin", toolchain.compiler_executable]
    if toolchain.compiler in ["msvc-cl", "clang-cl"]:
        flags += ["--use-local-env", "-Xcompiler=/MD,/Brepro"]
        output = ctx.actions.declare_file(ctx.label.name + ".obj")
    else:
        # Without --objdir-as-tempdir, nvcc's process id gets into the object.
        flags += ["--objdir-as-tempdir", "-Xcompiler=-fPIC,-fvisibility=hidden"]
        output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    ctx.actions.run(
        executable = ctx.file._nvcc,
        arguments = flags + ["-o", output.path],
        inputs = depset([ctx.file.src] + ctx.files._files, transitive = [toolchain.all_files]),
        outputs = [output],
        env = env,
        use_default_shell_env = "PATH" not in env,
        mnemonic = "CudaCompile",
        progress_message = "Compiling %s" % ctx.file.src.short_path,
    )
    return [DefaultInfo(files = depset([output]))]

cuda_object = rule(
    _cuda_object,
    attrs = {
        "src": attr.label(allow_single_file = [".cu"], mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_files": attr.label(default = "@local_cuda//:compiler_files"),
        "_nvcc": attr.label(default = "@local_cuda//:nvcc", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
