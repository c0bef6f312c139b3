#!/usr/bin/env bash
# Puts a released binary in $RUNNER_TEMP/authstage/bin, and says in GITHUB_OUTPUT whether it did.
# Only where no release fits, and none was asked for, does it leave the binary to be built.
set -euo pipefail
fail() {
  echo "::error title=Authstage::$1"
  exit 2
}
build_instead() {
  if [ -n "${INPUT_VERSION:-}${INPUT_SHA256:-}" ]; then fail "$1."; fi
  echo "$1, so it is built from source."
  echo "found=false" >> "$GITHUB_OUTPUT"
  exit 0
}

case "$RUNNER_OS $RUNNER_ARCH" in
  "Linux X64") target=x86_64-unknown-linux-gnu ;;
  "Linux ARM64") target=aarch64-unknown-linux-gnu ;;
  "macOS X64") target=x86_64-apple-darwin ;;
  "macOS ARM64") target=aarch64-apple-darwin ;;
  *) fail "Authstage does not run on $RUNNER_OS $RUNNER_ARCH." ;;
esac

# Inside another composite action, GitHub's own variables name the outer one. The path names this one.
source=$GITHUB_REPOSITORY ref=
if [[ ${GITHUB_ACTION_PATH%/} =~ /_actions/([^/]+/[^/]+)/(.+)$ ]]; then
  source=${BASH_REMATCH[1]} ref=${BASH_REMATCH[2]}
fi
repository=$GITHUB_SERVER_URL/$source
version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
[[ $version =~ ^[0-9A-Za-z.+-]+$ ]] || fail "The input version is not like 1.2.3."
tag=v${version#v}

# A later commit has the same version number as the release before it, but not the same program.
if [ -z "${INPUT_VERSION:-}" ] && [ "$ref" != "$tag" ]; then
  tagged=$(GIT_TERMINAL_PROMPT=0 git ls-remote "$repository" "refs/tags/$tag" "refs/tags/$tag^{}" | cut -f1) || true
  if [ -z "$ref" ] || ! grep -qxF -- "$ref" <<< "$tagged"; then
    build_instead "This commit of Authstage is not the release $tag"
  fi
fi

archive=authstage-$target.tar.gz
mkdir -p "$RUNNER_TEMP/authstage/bin"
cd "$(mktemp -d "$RUNNER_TEMP/download.XXXXXX")"
fetch() {
  curl --fail --silent --show-error --location --retry 3 --max-time 120 --output "$1" "$repository/releases/download/$tag/$1"
}
fetch "$archive" || build_instead "The release $tag has no $archive"
expected=${INPUT_SHA256:-}
if [ -z "$expected" ]; then
  fetch "$archive.sha256" || fail "The release $tag has no checksum for $archive."
  expected=$(cut -d ' ' -f1 "$archive.sha256")
fi
actual=$(shasum -a 256 "$archive" | cut -d ' ' -f1)
[ "$actual" = "$(tr A-F a-f <<< "$expected")" ] || fail "$archive of $tag has the checksum $actual, which is not the one expected."
tar -xzf "$archive" -C "$RUNNER_TEMP/authstage/bin" scenario
echo "found=true" >> "$GITHUB_OUTPUT"
