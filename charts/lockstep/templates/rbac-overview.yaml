{{- /* The Overview names no tenant, so everybody may read it. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-overview
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  - apiGroups: [lockstep-scheduler.io]
    resources: [overviews]
    verbs: [get, list, watch]
---
{{- /* The Lease shows whether a scheduler keeps the Overview current. A ClusterRole would open a Lease of that name in every namespace. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lockstep-overview
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lockstep-scheduler, lockstep-controller]
    verbs: [get]
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: lockstep-overview
  {{- if eq . "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "lockstep.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: lockstep-overview
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
{{- end }}
