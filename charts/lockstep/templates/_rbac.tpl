{{/*
Binds a role to a component's ServiceAccount. Takes a dict: root, component, role, and namespace
for a Role. The binding is named for the component, and for the role too if that is not ours.
*/}}
{{- define "lockstep.binding" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $account := printf "lockstep-%s" .component -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ list $account (trimPrefix "system:" .role) | uniq | join "-as-" }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "lockstep.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
