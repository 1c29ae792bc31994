# Refuses a new pod whose priority is above 0, or above its namespace's label example.com/max-priority.
# It goes by the number, so it covers the system classes, and classes and namespaces that are made later.
# Read "Priorities" in docs/sharing.md first: add-ons outside kube-system need the label.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: max-priority
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, lockstep-system]  # The second is the namespace of Lockstep's release.
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  variables:
    # If a PriorityClass is the globalDefault, put its value in place of '0'.
    - name: highest
      expression: int(namespaceObject.metadata.?labels[?'example.com/max-priority'].orValue('0'))
    # The API server has filled this in from the pod's class.
    - name: priority
      expression: object.spec.?priority.orValue(0)
  validations:
    - expression: variables.priority <= variables.highest
      messageExpression: >-
        'the pod has the priority ' + string(variables.priority) + ', and its namespace may use at most ' + string(variables.highest) +
        '; name a lower priorityClassName, or ask an administrator to raise the namespace\'s label example.com/max-priority'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: max-priority
spec:
  policyName: max-priority
  validationActions: [Deny]
