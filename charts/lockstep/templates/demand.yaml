{{- /* Under --reuse-values the setting may be absent. */}}
{{- $enabled := .Values.demandPods | default dict | dig "enabled" true }}
{{- if has "lockstep-demand" (include "lockstep.schedulerNames" . | fromJsonArray) }}
  {{- fail "extraSchedulerNames: lockstep-demand is for pods that must never run" }}
{{- end }}
{{- $image := .Values.image -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lockstep-demand
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
# These shape the pod that a placeholder stands for.
rules:
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list, watch]
---
{{ include "lockstep.binding" (dict "root" . "component" "controller" "role" "lockstep-demand") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lockstep-demand
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
rules:
  # The controller makes demand pods while it finds their template.
  - apiGroups: [""]
    resources: [podtemplates]
    resourceNames: [lockstep-demand]
    verbs: [list, watch]
  {{- if $enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  {{- end }}
---
{{ include "lockstep.binding" (dict "root" . "component" "controller" "role" "lockstep-demand" "namespace" .Release.Namespace) }}
{{- if $enabled }}
---
# This owns the demand pods, so they go when it does.
apiVersion: v1
kind: PodTemplate
metadata:
  name: lockstep-demand
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
template:
  spec:
    # No scheduler has this name. The rest is only there for admission policies.
    schedulerName: lockstep-demand
    automountServiceAccountToken: false
    securityContext:
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    containers:
      - name: never-runs
        {{- if $image.digest }}
        image: "{{ $image.repository }}@{{ $image.digest }}"
        {{- else }}
        image: "{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}"
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
# The right to create pods here would otherwise let the controller run one as the scheduler.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lockstep-demand
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: is-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:lockstep-controller'
  validations:
    - expression: object.spec.schedulerName == 'lockstep-demand' && !has(object.spec.nodeName)
      message: lockstep-controller may create only pods that have no node and name the scheduler lockstep-demand
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lockstep-demand
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: lockstep-demand
  validationActions: [Deny]
{{- end }}
