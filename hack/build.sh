#!/usr/bin/env bash
# Usage: hack/build.sh NAME ARGUMENTS...
# Runs `go build ARGUMENTS...` and shows progress: with a cold cache, Kubernetes compiles for minutes.
set -euo pipefail

name=$1
shift
echo "Building $name"
GOFLAGS="$(go env GOFLAGS) -v" go build "$@" 2>&1 | {
  compiled=0 downloaded=0
  while IFS= read -r line; do
    if [[ $line =~ ^[[:alnum:]_./~-]+$ ]]; then
      ((++compiled % 100)) || echo "  $compiled packages compiled, ${SECONDS}s"
    elif [[ $line == "go: downloading "* ]]; then
      ((++downloaded % 25)) || echo "  $downloaded modules downloaded, ${SECONDS}s"
    else
      echo "$line" >&2
    fi
  done
}
