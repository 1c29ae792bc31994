#!/usr/bin/env bash
# Usage: hack/build-released.sh COMMIT DIRECTORY
# Writes the programs and the chart of COMMIT to DIRECTORY. That commit's Makefile has today's build flags,
# so Go compiles only Lockstep's own packages, as long as go.mod names the same Kubernetes.
set -euo pipefail

commit=$1
directory=$2
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "The upgrade test builds the released commit $commit, which this copy lacks." >&2
  echo "Run it in a git clone, and after \`git fetch --unshallow\` if that clone is shallow." >&2
  exit 1
fi

source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
echo "Building the release ${commit:0:7}"
git archive "$commit" | tar -x -C "$source"
make --no-print-directory -C "$source" build VERSION="${commit:0:7}"
mv "$source/charts/lockstep" "$source/bin/chart"
rm -rf "$directory"
mkdir -p "$(dirname "$directory")"
mv "$source/bin" "$directory"
