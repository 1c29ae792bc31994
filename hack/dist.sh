#!/usr/bin/env bash
# Usage: hack/dist.sh DIRECTORY IMAGE CHART_VERSION KUBERNETES_VERSIONS FILES...
# Adds the packaged chart and the plain manifests, which all name IMAGE, to the FILES in DIRECTORY.
# The manifest for the first of KUBERNETES_VERSIONS is lockstep.yaml, and the others have the version in their name.
# Then writes the checksums of them all. `make dist` runs it.
set -euo pipefail

dir=$1 image=$2 chart=lockstep-$3.tgz
read -ra versions <<<"$4"
shift 4
namespace=lockstep-system

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The tag goes into appVersion. As a value, it would survive `helm upgrade --reuse-values` and keep the old image.
cp -R charts/lockstep "$work"
sed "s|^  repository: .*|  repository: ${image%:*}|" charts/lockstep/values.yaml >"$work/lockstep/values.yaml"
bin/helm package "$work/lockstep" --app-version "${image##*:}" --destination "$dir" >/dev/null

manifests=()
for version in "${versions[@]}"; do
	manifest=lockstep-kubernetes-$version.yaml
	if [[ $version == "${versions[0]}" ]]; then
		manifest=lockstep.yaml
	fi
	manifests+=("$manifest")
	{
		printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n' "$namespace"
		bin/helm template lockstep "$dir/$chart" --namespace "$namespace" --kube-version "$version.0" |
			sed '/app.kubernetes.io\/managed-by: Helm$/d'
	} >"$dir/$manifest"
done

(cd "$dir" && sha256sum "$chart" "${manifests[@]}" "$@" >SHA256SUMS)
for file in "$chart" "${manifests[@]}" SHA256SUMS; do
	echo "wrote $dir/$file"
done
