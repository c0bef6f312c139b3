name: Authstage
description: Test the OAuth side of an MCP client against fake servers that go wrong on cue
branding:
  icon: shield
  color: purple

inputs:
  client:
    description: A profile file, or the name of a built-in profile. Give one of client, stdio and command.
  stdio:
    description: The command line of a stdio bridge, with {{url}} where the server's URL goes
  command:
    description: The command line of a client that logs in, lists tools and calls one
  scenarios:
    description: Scenarios, suites, globs or files, separated by white space
    default: acceptance
  baseline:
    description: A file of known failures
  shard:
    description: This job's part of a matrix, such as 2/3
  strict:
    description: Whether warnings fail the job
    default: "false"
  args:
    description: Further options for `scenario run`, separated by white space
  out:
    description: The folder for the reports, which are redacted
    default: authstage-report
  artifact:
    description: The name to upload that folder under, or empty for no upload. It must differ in each job.
    default: authstage-report

outputs:
  exit-code:
    description: The exit code of `scenario run`
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: source
      name: Identify this version of Authstage
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find . \( -name .git -o -name target -o -name node_modules \) -prune -o -type f -exec shasum {} + | sort | shasum)
        echo "hash=${hash%% *}" >> "$GITHUB_OUTPUT"

    - id: cache
      name: Restore the binary
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/authstage
        key: authstage-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - name: Build the binary
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path runner --root "$RUNNER_TEMP/authstage"

    # Saved now, because a job whose scenarios fail would never save it at its end.
    - name: Save the binary
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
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
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
