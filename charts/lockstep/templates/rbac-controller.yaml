apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-controller
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups/status]
    verbs: [update]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups]
    verbs: [list, watch]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups/status]
    verbs: [update]
  # delete is for memberLossPolicy: DeleteGroup.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
{{ include "lockstep.binding" (dict "root" . "component" "controller" "role" "lockstep-controller") }}
