{{- /* Outside kube-system, a ServiceAccount's requests queue at workload-low with every other pod's. */}}
{{- if .Values.flowSchemas.enabled }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lockstep-leader-election
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 150
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        {{- range list "scheduler" "controller" }}
        - kind: ServiceAccount
          serviceAccount:
            name: lockstep-{{ . }}
            namespace: {{ $.Release.Namespace | quote }}
        {{- end }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lockstep-scheduler
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: workload-high
  matchingPrecedence: 850
  distinguisherMethod:
    type: ByNamespace
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: lockstep-scheduler
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          namespaces: ["*"]
          clusterScope: true
{{- end }}
