import pytest

from tests.github.hub import assignments


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    """Reads what the step has handed to GitHub so far."""
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    return lambda: assignments(tmp_path / "outputs")


@pytest.fixture(autouse=True)
def _contained(monkeypatch):
    # These tests also run on GitHub, where `prepare` would really change the machine.
    monkeypatch.delenv("RUNNER_ENVIRONMENT", raising=False)
    monkeypatch.delenv("TWINE_REPOSITORY_URL", raising=False)
