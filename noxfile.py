# /// script
# requires-python = ">=3.11"
# dependencies = ["nox>=2025.2.9"]
# ///
"""These need nothing but nox. Options for a session go after `--`."""

import sys
from pathlib import Path

import nox

CHECKOUT = Path(__file__).resolve().parent
sys.path.insert(0, str(CHECKOUT))

from build_support.base.bootstrap import restart_with_dependencies  # noqa: E402

restart_with_dependencies(CHECKOUT)

from build_support.cli.sessions import cells, run  # noqa: E402

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["plan"]
nox.options.reuse_existing_virtualenvs = True
PROJECT = nox.project.load_toml("pyproject.toml")


# jax-wheels makes the cell's interpreter, so nox must neither look for one nor skip the session.
@nox.session(venv_backend="none")
@nox.parametrize("python,cuda", cells())
def build(session: nox.Session, python: str, cuda: str) -> None:
    """Compile and verify one cell's wheels into dist/."""
    run(session, "build", "--python", python, "--cuda", cuda)


@nox.session(venv_backend="none")
def publish_index(session: nox.Session) -> None:
    """Upload dist/ and render the index."""
    run(session, "publish")


@nox.session(venv_backend="none")
def quickstart(session: nox.Session) -> None:
    """Compile the canary, publish it to a folder, install it with pip, and run it."""
    run(session, "quickstart")


@nox.session(venv_backend="none")
def plan(session: nox.Session) -> None:
    """Show what would be built, reused or refused."""
    run(session, "plan")


@nox.session(venv_backend="none")
def doctor(session: nox.Session) -> None:
    """Check this machine."""
    run(session, "doctor")


@nox.session(venv_backend="none")
def cli(session: nox.Session) -> None:
    """Any jax-wheels command, as in `nox -s cli -- explain build.log`."""
    run(session)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests; `-- -m "not slow"` runs only the quick ones."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "test"))
    session.run("pytest", "--numprocesses=auto", "--maxprocesses=4", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and import-linter."""
    session.install("-e", ".[entra,s3]", *nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    for platform in ("linux", "win32"):
        session.run("mypy", f"--platform={platform}")
    session.run("lint-imports")


@nox.session
def package(session: nox.Session) -> None:
    """Make this project's own sdist and wheel, in build/release/."""
    session.install("build")
    session.run("python", "-m", "build", "--outdir=build/release")


@nox.session
def benchmark(session: nox.Session) -> None:
    """Run the benchmarks that are named after `--`, or all of them."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "test"))
    for name in session.posargs or ("matrix", "reuse", "relabel", "explain", "index"):
        session.run("python", "-m", f"benchmarks.{name}")
