import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Nothing of the developer's may steer a test, least of all towards a real Azure account.
for name in list(os.environ):
    if name.startswith(("JAX_WHEELS_", "AZURE_", "GITHUB_")) or name == "BAZEL_PATH":
        del os.environ[name]


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test starts in an empty folder, with an empty home."""
    monkeypatch.setenv("JAX_WHEELS_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
