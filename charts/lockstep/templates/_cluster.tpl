{{/* The minor version of Kubernetes. Some providers add a plus sign to it. */}}
{{- define "lockstep.kubernetesMinor" -}}
{{- regexFind "^[0-9]+" .Capabilities.KubeVersion.Minor }}
{{- end }}

{{/*
An object that an earlier revision of this release has installed, as YAML, or nothing. It is also nothing where Helm
asks no cluster. Takes a dict: root, apiVersion, kind, name, and namespace if the kind has one.
*/}}
{{- define "lockstep.installed" -}}
{{- if .root.Release.IsUpgrade }}
  {{- $object := lookup .apiVersion .kind (.namespace | default "") .name }}
  {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $object) .root.Release.Name }}
    {{- toYaml $object }}
  {{- end }}
{{- end }}
{{- end }}
