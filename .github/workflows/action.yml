name: Action

on:
  pull_request:
    paths: [action.yml, .github/**]

permissions:
  contents: read

jobs:
  reference-client:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - id: authstage
        uses: ./
        with:
          client: reference
          scenarios: acceptance
          strict: true
      - run: test "$EXIT_CODE" = 0
        env:
          EXIT_CODE: ${{ steps.authstage.outputs.exit-code }}
