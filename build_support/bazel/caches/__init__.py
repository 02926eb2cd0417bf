"""Bazel's disk, download and remote caches: their options, and their upkeep."""

from build_support.bazel.caches import upkeep
from build_support.bazel.caches.options import CacheSetup, bazel_options
from build_support.bazel.caches.upkeep import trim

__all__ = ["CacheSetup", "bazel_options", "trim", "upkeep"]
