#!/usr/bin/env bash
# Usage: hack/dist-plugin.sh DIRECTORY VERSION URL PLATFORMS...
# Packs the builds of kubectl-lockstep in bin/plugin/ for each of PLATFORMS, such as linux-amd64, into DIRECTORY.
# Then writes the krew manifest, which expects the archives to be published under URL. `make dist` runs it.
set -euo pipefail

dir=$1
version=$2
url=$3
shift 3
manifest=$dir/lockstep-krew.yaml

mkdir -p "$dir"
cat >"$manifest" <<MANIFEST
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: lockstep
spec:
  version: v$version
  homepage: https://$(go list -m)
  shortDescription: See what runs and waits under Lockstep
  description: |
    Shows the devices, the line and the teams of a cluster that the gang
    scheduler Lockstep runs, and says why a job waits or has stopped.
  platforms:
MANIFEST

for platform in "$@"; do
	archive=kubectl-lockstep-$platform.tar.gz
	program=kubectl-lockstep$(GOOS=${platform%-*} go env GOEXE)
	tar -czf "$dir/$archive" LICENSE -C "bin/plugin/$platform" "$program"
	checksum=$(sha256sum "$dir/$archive")
	cat >>"$manifest" <<MANIFEST
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: $url/$archive
      sha256: "${checksum%% *}"
      bin: $program
MANIFEST
	echo "wrote $dir/$archive"
done
echo "wrote $manifest"
