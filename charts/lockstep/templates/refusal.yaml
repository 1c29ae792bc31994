{{- /*
Validation follows mutation, so this refuses nothing where routing works. It is installed there too, because
a manifest may be applied to an older cluster than it was rendered for, which then takes all but the routing.
*/}}
{{- if include "lockstep.refusesMembers" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lockstep-members
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  {{- include "lockstep.matchPods" (list . (list "default-scheduler")) | nindent 2 }}
  variables:
    {{- include "lockstep.memberVariables" . | nindent 4 }}
  validations:
    - expression: variables.memberLabel == ''
      messageExpression: >-
        'the label ' + variables.memberLabel + ' asks for a gang, but the default scheduler would start its pods one by one; ' +
        'set schedulerName: lockstep in the pod template, or remove the label'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lockstep-members
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: lockstep-members
  validationActions: [Deny]
{{- end }}
