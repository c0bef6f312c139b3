name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - name: Check that the tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: packages/build
      - name: Run the whole catalogue on the binary that ships
        run: tar -xzf dist/authstage-*.tar.gz -C "$RUNNER_TEMP" && "$RUNNER_TEMP/scenario" run all --client reference
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist
          overwrite: true

  install:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Allow the user namespaces in which clients are cut off from the network
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: tests/install/run

  # A platform uploads its packages only once they have passed, so one that failed is simply absent.
  # docs/contributing/releasing.md has the set-up that lets this job publish with no token.
  publish:
    needs: [build, install]
    if: ${{ !cancelled() && needs.install.result == 'success' }}
    strategy:
      fail-fast: false
      matrix:
        target: [github, pypi, npm]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: pipx install "$(cat tests/interop/pins/uv/requirements.txt)"
      # Every platform has the launcher's package under one name, so each is unpacked by itself.
      - uses: actions/download-artifact@v8
        with:
          path: built
      - run: mkdir dist && find built -type f -exec cp {} dist ';'
      - run: packages/publish ${{ matrix.target }} dist
        env:
          GH_TOKEN: ${{ github.token }}
