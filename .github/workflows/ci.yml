name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.14-bookworm  # .ci/run installs Debian's Chromium and Mesa
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: git config --global --add safe.directory '*'  # the checkout belongs to another user
      - run: .ci/run

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Install a software OpenGL driver
        if: runner.os == 'Windows'
        uses: ssciwr/setup-mesa-dist-win@v3
      - run: python -m pip install --editable ".[test]"
      - run: arfeatures info
      - run: python -m pytest -q -n auto
        env:
          GALLIUM_DRIVER: llvmpipe
          CI: ""  # tests that need Linux's tools may skip here
