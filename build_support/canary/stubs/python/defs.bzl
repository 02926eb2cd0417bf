"""Bazel's tools declare Python targets; the canary uses none."""

def _unused(**_):
    pass

py_binary = _unused
py_library = _unused
py_test = _unused
