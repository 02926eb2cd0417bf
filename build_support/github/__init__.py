"""The logic of the GitHub Actions workflows, which themselves only call nox."""
