{{- /* Granted even with leaderElect off: the old pods still hold their Lease while such a change rolls out. */}}
{{- range list "scheduler" "controller" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lockstep-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labels" $ | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lockstep-{{ . }}]
    # A replica makes its ServiceAccount the Lease's owner, which some clusters allow only to those who may delete it.
    verbs: [get, update, delete]
  {{- /* system:kube-scheduler gives the scheduler both of these. */}}
  {{- if eq . "controller" }}
  # RBAC cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Leader election reports through the older Events API.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
---
{{ include "lockstep.binding" (dict "root" $ "component" . "role" (printf "lockstep-%s" .) "namespace" $.Release.Namespace) }}
{{- end }}
