{{- /* The scheduler may patch pods, to give them their Team's run limit. RBAC cannot say for which fields, so this keeps it from changing what a pod runs. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lockstep-scheduler-patches
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: from-the-scheduler
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:lockstep-scheduler'
  validations:
    - expression: >-
        object.spec.containers.map(c, c.image) == oldObject.spec.containers.map(c, c.image) &&
        object.spec.?initContainers.orValue([]).map(c, c.image) == oldObject.spec.?initContainers.orValue([]).map(c, c.image)
      message: the scheduler may not change the image of a container
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lockstep-scheduler-patches
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: lockstep-scheduler-patches
  validationActions: [Deny]
