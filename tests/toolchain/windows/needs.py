from build_support.plan.needs import Needs


def needs(cuda=None, compiler="msvc", bazel="6.5.0"):
    return Needs(
        platform="windows-amd64",
        python="3.11",
        python_headers=True,
        bazel=bazel,
        provider="official",
        compiler=compiler,
        cuda=cuda,
    )
