"""Bazel's tools declare these libraries; the canary uses none."""

def bzl_library(**_):
    pass
