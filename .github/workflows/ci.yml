name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2022]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - run: python -m pip install nox
      - run: nox -s cli -- actions prepare
        env:
          JAX_WHEELS_PROFILE: canary
          JAX_WHEELS_CUDA: "12.1"
      # The image has Node and Chromium already.
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends wine wine64 nginx-light
      - run: nox -s lint
      - if: ${{ !cancelled() }}
        run: nox -s quickstart
      - if: ${{ !cancelled() && runner.os == 'Linux' }}
        run: nox -s tests
      - if: ${{ !cancelled() && runner.os != 'Linux' }}
        run: nox -s tests -- -m "not slow"
