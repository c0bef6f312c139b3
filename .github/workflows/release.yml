name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - name: Check that the tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: packages/build --published
      - name: Run the whole catalogue on the binary that ships
        run: tar -xzf dist/authstage-*.tar.gz -C "$RUNNER_TEMP" && "$RUNNER_TEMP/scenario" run all --client reference
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist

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

  # PyPI and npm must each list this workflow as a trusted publisher, so it holds no token.
  publish:
    needs: [build, install]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      # A folder for each: all four have the launcher's package, under one name.
      - uses: actions/download-artifact@v8
      - run: |
          mkdir dist wheels
          for file in ./{ubuntu,macos}-*/*; do cp "$file" dist; done
          cp dist/*.whl wheels
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Publish the platforms, and then the launcher that needs them
        run: |
          for package in ./dist/authstage-{linux,darwin}-*.tgz "./dist/authstage-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$package" --access public
          done
