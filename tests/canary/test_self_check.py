"""How `python -m canarylib` judges each answer of the GPU, which tests do not have."""

import runpy
from types import SimpleNamespace

import pytest

from tests.support.tools import ROOT


@pytest.mark.parametrize(
    ("status", "power", "verdict"),
    [
        (b"cudaSuccess", 2, "ok"),
        (b"cudaSuccess", 1, "fail"),
        (b"cudaErrorLaunchFailure", 2, "fail"),
        (b"cudaErrorNoDevice", 1, "skip"),
        (b"cudaErrorInsufficientDriver", 1, "skip"),
    ],
)
def test_the_kernel_is_ok_only_if_it_ran_and_was_right(capsys, status, power, verdict):
    def square_on_gpu(values, count):
        values[:count] = [value**power for value in values]
        return status

    main = runpy.run_path(str(ROOT / "build_support/canary/canarylib/__main__.py"))["main"]
    names = main.__globals__
    names["pjrt_api"] = lambda _: SimpleNamespace(square_on_gpu=square_on_gpu)
    names["checks"] = lambda: [("kernel", names["check_kernel"], (12,))]
    assert main() == (verdict == "fail")
    assert capsys.readouterr().out.startswith(f"{verdict}: kernel: ")
