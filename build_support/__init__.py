"""The code behind `jax-wheels` and the nox sessions. It has no public Python API."""
