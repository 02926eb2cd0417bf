"""Find or install Python, Bazel, CUDA and compilers."""
