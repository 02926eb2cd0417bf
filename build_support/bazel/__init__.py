"""The folder where Bazel works, and its server, events and caches."""
