#!/usr/bin/env bash
# Usage: hack/runtime.sh DIRECTORY
# Puts containerd, runc, the CNI plugins and busybox into DIRECTORY, from the machine's own apt sources.
# It installs nothing, and apt keeps its lists and its cache in a temporary directory.
set -euo pipefail

target=$1
if ! command -v apt-get >/dev/null; then
	echo "$0 needs Debian's apt-get. Elsewhere, fill $target as docs/nodes.md says." >&2
	exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,cache,packages,runtime}
cat >"$work/apt.conf" <<END
Dir::State::Lists "$work/lists";
Dir::Cache "$work/cache";
Acquire::Languages "none";
Acquire::Retries "3";
// apt's own user cannot enter the directory.
APT::Sandbox::User "$(id -un)";
// The machine's hooks would refresh its own caches.
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END

echo "Fetching $target"
apt-get -c "$work/apt.conf" -qq update
(cd "$work/packages" && apt-get -c "$work/apt.conf" -qq download containerd runc containernetworking-plugins busybox-static)
for package in "$work"/packages/*.deb; do
	dpkg-deb --show --showformat '  ${Package} ${Version}\n' "$package"
	dpkg-deb --extract "$package" "$work/root"
done

# Releases differ in which of bin, sbin and usr they use.
for program in containerd containerd-shim-runc-v2 ctr runc bridge host-local loopback busybox; do
	path=$(find "$work/root" -type f -executable -name "$program" -not -path '*/share/*')
	cp "${path:?the packages have no $program}" "$work/runtime"
done
rm -rf "$target"
mkdir -p "$(dirname "$target")"
mv "$work/runtime" "$target"
