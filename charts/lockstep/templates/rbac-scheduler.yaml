apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-scheduler
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups, gangtemplates, teams, nodereservations]
    verbs: [list, watch]
  # Room that is held for pods which do not exist yet counts against their namespace's quotas.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  # A placeholder is planned as the pod that these will make of it.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list, watch]
  # The scheduler follows the API server's feature gates and its admission plugin ExtendedResourceToleration, which only its metrics show.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # For status.scheduler.
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups/status]
    verbs: [update]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups/status]
    verbs: [update]
  # For what each Team uses and waits for, and how far the nodes of each reservation are clear.
  - apiGroups: [lockstep-scheduler.io]
    resources: [teams/status, nodereservations/status]
    verbs: [update]
  # For the totals of the cluster. The CRD admits only one name.
  - apiGroups: [lockstep-scheduler.io]
    resources: [overviews]
    verbs: [list, watch, create, update]
  # A Team's run limit is written to a pod's activeDeadlineSeconds before its bind.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  # A victim's workload is read before an eviction, for its failure policy and for the Event.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get]
  # These would fail with an evicted head or driver, so their operators are told to run them again.
  - apiGroups: [ray.io]
    resources: [rayjobs/status]
    verbs: [patch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications/status]
    verbs: [patch]
  # A v1 MPIJob would fail with any evicted pod, so it is suspended until its pods have gone.
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [get, patch]
{{- /* The cluster's own roles follow its version and feature gates, as a copy could not. */}}
{{- range list "lockstep-scheduler" "system:kube-scheduler" "system:volume-scheduler" }}
---
{{ include "lockstep.binding" (dict "root" $ "component" "scheduler" "role" .) }}
{{- end }}
---
{{- /* To authenticate those who read its metrics. */}}
{{ include "lockstep.binding" (dict "root" . "component" "scheduler" "role" "extension-apiserver-authentication-reader" "namespace" "kube-system") }}
