#!/usr/bin/env bash
# Turns the action's inputs into `scenario run`. They come as variables, so none is read as shell code.
set -u -o noglob

# Without a client, the demo would run and the job would pass having tested nothing.
if [ -z "${INPUT_CLIENT:-}${INPUT_STDIO:-}${INPUT_COMMAND:-}" ] && [ ! -f scenario.toml ]; then
  echo "::error title=Authstage::Give one of the inputs client, stdio and command, or commit a scenario.toml."
  exit 2
fi

# shellcheck disable=SC2206 # These two are lists of words.
args=(run ${INPUT_SCENARIOS:-} ${INPUT_ARGS:-})
option() {
  if [ -n "$2" ]; then args+=("$1=$2"); fi
}
option --client "${INPUT_CLIENT:-}"
option --stdio "${INPUT_STDIO:-}"
option --command "${INPUT_COMMAND:-}"
option --baseline "${INPUT_BASELINE:-}"
option --shard "${INPUT_SHARD:-}"
option --out "${INPUT_OUT:-}"
if [ "${INPUT_STRICT:-}" = true ]; then args+=(--strict); fi

scenario "${args[@]}"
code=$?
echo "exit-code=$code" >> "$GITHUB_OUTPUT"
exit "$code"
