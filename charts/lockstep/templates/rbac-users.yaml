{{- /* Neither role can write status, where a promotion is stored. Neither has Teams or NodeReservations, which divide the cluster and name its tenants. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-view
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups, podgroups/status]
    verbs: [get, list, watch]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups, ganggroups/status, gangtemplates]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-edit
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups, gangtemplates]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
{{- /* All that kubectl lockstep reads. It is bound to nobody and part of no other role, since it shows every tenant's names and pods. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-observer
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [lockstep-scheduler.io]
    resources: [ganggroups, gangtemplates, teams, nodereservations, overviews]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, resourceclaims, resourceclaimtemplates, deviceclasses]
    verbs: [get, list, watch]
