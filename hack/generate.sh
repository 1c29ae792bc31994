#!/usr/bin/env bash
# Writes everything that is derived from apis/: deep copies, CRDs, the clientset, listers and informers,
# and the API reference; and the chart's copies of config/. With --verify it changes nothing, and fails if any of them is stale.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
"" | --verify) ;;
*) echo "usage: $0 [--verify]" >&2 && exit 2 ;;
esac

module=$(go list -m)
apis=(scheduling/v1alpha1 lockstep/v1alpha1)
packages=("${apis[@]/#/$module/apis/}")
generated=$module/pkg/generated
chart=charts/lockstep/files
outputs=(config/crd pkg/generated docs/api.md "$chart/crd" "$chart/scheduler.yaml")

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
controller_gen=$(go -C hack/tools/controller-gen tool -n controller-gen)

for api in "${apis[@]}"; do
	"$controller_gen" object paths="./apis/$api" output:object:dir="$out/apis/$api"
	outputs+=("apis/$api/zz_generated.deepcopy.go")
done
"$controller_gen" crd paths=./apis/... output:crd:dir="$out/config/crd"

go tool client-gen --go-header-file /dev/null --fake-clientset=false --clientset-name versioned \
	--input-base "$module/apis" "${apis[@]/#/--input=}" \
	--output-dir "$out/pkg/generated/clientset" --output-pkg "$generated/clientset"
go tool lister-gen --go-header-file /dev/null \
	--output-dir "$out/pkg/generated/listers" --output-pkg "$generated/listers" "${packages[@]}"
go tool informer-gen --go-header-file /dev/null \
	--versioned-clientset-package "$generated/clientset/versioned" --listers-package "$generated/listers" \
	--output-dir "$out/pkg/generated/informers" --output-pkg "$generated/informers" "${packages[@]}"

mkdir "$out/docs"
go run ./hack/apidoc "$out"/config/crd/{*_podgroups,*_ganggroups,*_gangtemplates,*_teams,*_nodereservations,*_overviews}.yaml >"$out/docs/api.md"

# A chart can read only its own directory. Helm warns of symbolic links, and Flux drops them.
mkdir -p "$out/$chart"
cp -R "$out/config/crd" config/scheduler.yaml "$out/$chart"

stale=0
for path in "${outputs[@]}"; do
	if [[ ${1:-} == --verify ]]; then
		diff -ruN "$path" "$out/$path" || stale=1
	elif ! diff -rq "$path" "$out/$path" >/dev/null 2>&1; then
		rm -rf "$path"
		mkdir -p "$(dirname "$path")"
		cp -R "$out/$path" "$path"
	fi
done
if ((stale)); then
	echo "Generated files are stale: run make generate" >&2
	exit 1
fi
