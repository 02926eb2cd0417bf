"""A tiny library that proves a toolchain. It is not JAX. Run `python -m canarylib`."""
