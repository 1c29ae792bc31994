apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-controller
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  # create, patch and delete are for the groups that it makes from workloads.
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups/status]
    verbs: [update]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [lockstep-scheduler.io]
    resources: [gangtemplates]
    verbs: [list, watch]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups/status]
    verbs: [update]
  # get is for the message about a quota, and delete for memberLossPolicy: DeleteGroup.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  # So that a Job does not count the members that DeleteGroup deletes.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # To say when a member's node is not ready.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # To count the DRA devices of a run.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, deviceclasses]
    verbs: [list, watch]
  # To say when a quota refuses a gang's members.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # The workloads that have gangs. One is read afresh before any of its pods is deleted.
  {{- range $group, $resources := dict
    "apps" "deployments, statefulsets"
    "batch" "jobs"
    "jobset.x-k8s.io" "jobsets"
    "kubeflow.org" "jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs"
    "leaderworkerset.x-k8s.io" "leaderworkersets"
    "ray.io" "rayclusters, rayjobs"
    "scheduling.k8s.io" "podgroups"
    "sparkoperator.k8s.io" "sparkapplications" }}
  - apiGroups: [{{ $group }}]
    resources: [{{ $resources }}]
    verbs: [get, list, watch]
  {{- end }}
  # To suspend and resume a Job that has split a ResourceQuota with an older one.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch]
  # For the priority of a Job that has no pod.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # To resume a v1 MPIJob after an eviction.
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [patch]
  # The workloads that are only checked for mistakes.
  {{- range $group, $resource := dict "batch" "cronjobs" "trainer.kubeflow.org" "trainjobs" }}
  - apiGroups: [{{ $group }}]
    resources: [{{ $resource }}]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
---
{{ include "lockstep.binding" (dict "root" . "component" "controller" "role" "lockstep-controller") }}
