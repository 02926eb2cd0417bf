"""Resolves, fetches, fingerprints and copies the trees that a wheel is built from."""
