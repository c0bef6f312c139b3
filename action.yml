name: Authstage
description: Test the OAuth side of an MCP client against fake servers that go wrong on cue
branding:
  icon: shield
  color: purple

inputs:
  client:
    description: A profile file, or the name of a built-in profile. Give one of client, stdio and command, unless the repository has a scenario.toml.
  stdio:
    description: The command line of a stdio bridge, with {{url}} where the server's URL goes
  command:
    description: The command line of a client that logs in, lists tools and calls one
  scenarios:
    description: Scenarios, suites, globs or files, separated by white space
    default: core
  baseline:
    description: A file of known failures
  shard:
    description: This job's part of a matrix, such as 2/3
  strict:
    description: Whether warnings fail the job
    default: "true"
  args:
    description: Further options for `scenario run`, separated by white space
  out:
    description: The folder for the reports, which are redacted
    default: authstage-report
  artifact:
    description: The name to upload that folder under, or empty for no upload. It must differ in each job.
    default: authstage-report
  version:
    description: The release to download, such as 0.1.0. By default it is the one that the action is pinned to, and any other commit is built from source.
  sha256:
    description: The checksum that the release's archive for this runner must have, in place of the one published beside it

outputs:
  exit-code:
    description: The exit code of `scenario run`
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: release
      name: Download a released binary
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/download.sh"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}

    - id: source
      name: Identify this version of Authstage
      if: steps.release.outputs.found == 'false'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find . \( -name .git -o -name target -o -name node_modules \) -prune -o -type f -exec shasum {} + | sort | shasum)
        # A binary that was built on a newer image may need a newer C library than this one has.
        echo "hash=${ImageOS:-$(uname -r)}-${hash%% *}" >> "$GITHUB_OUTPUT"

    - id: cache
      name: Restore an earlier build
      if: steps.release.outputs.found == 'false'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/authstage
        key: authstage-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - name: Build the binary
      if: steps.release.outputs.found == 'false' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --force --path runner --root "$RUNNER_TEMP/authstage"

    # Saved now, because a job whose scenarios fail would never save it at its end.
    - name: Save the binary
      if: steps.release.outputs.found == 'false' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/authstage
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - id: run
      name: Run the scenarios
      shell: bash
      run: |
        echo "$RUNNER_TEMP/authstage/bin" >> "$GITHUB_PATH"
        PATH="$RUNNER_TEMP/authstage/bin:$PATH" bash "$GITHUB_ACTION_PATH/.github/action/run.sh"
      env:
        INPUT_CLIENT: ${{ inputs.client }}
        INPUT_STDIO: ${{ inputs.stdio }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}

    - name: Upload the reports
      if: ${{ !cancelled() && inputs.artifact != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
