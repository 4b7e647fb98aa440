# The tests on real macOS and Windows. On Linux, .ci/run does this and more.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-latest, python: "3.15"}
          - {os: macos-15-intel, python: "3.11"}
          - {os: windows-latest, python: "3.13"}
          - {os: windows-11-arm, python: "3.14"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      # The runners have compilers, and most users do not.
      PIP_ONLY_BINARY: ":all:"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python scripts/smoke
      # onnxruntime has no wheels for 3.15.
      - run: python scripts/test-model
        if: matrix.python != '3.15'
      - run: python scripts/test
