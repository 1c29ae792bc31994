{{- /* An upgrade to another class keeps this one. If that class is missing, the old pods must still be able to come back. */}}
{{- $installed := include "lockstep.installed" (dict "root" . "apiVersion" "scheduling.k8s.io/v1" "kind" "PriorityClass" "name" "lockstep") }}
{{- if or (not .Values.priorityClassName) $installed }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: lockstep
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
# The highest value outside the system classes, which some clusters allow only in kube-system.
value: 1000000000
description: For Lockstep's scheduler and controller, so that no workload preempts them.
---
# Kubernetes lets any pod name any class, and one with this class could preempt every workload.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lockstep-priority-class
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [{{ .Release.Namespace | quote }}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  validations:
    - expression: object.spec.?priorityClassName.orValue('') != 'lockstep'
      message: the PriorityClass lockstep is only for Lockstep's own pods; remove priorityClassName, or name another class
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lockstep-priority-class
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: lockstep-priority-class
  validationActions: [Deny]
{{- end }}
