name: Long checks

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  long:
    strategy:
      fail-fast: false
      matrix:
        part: [core, dialects, explore, habits, history, interop, macos, manual, pairs, peer, problems, sharing, watch]
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.95 --profile minimal --target aarch64-apple-darwin && rustup default 1.95
      - name: Allow the user namespaces in which clients are cut off from the network
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/long ${{ matrix.part }}
      - name: Keep the real clients' results, which `scenario report` opens
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.part }}
          path: |
            target/interop
            target/history
          if-no-files-found: ignore
