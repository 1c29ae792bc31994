{{- /*
A pod does not carry its workload's own labels, so by the time that a scheduler sees it, it is too late to tell.
A workload that a controller has made is left alone: operators copy their labels to objects that were never meant to be gangs.
*/}}
{{- if ne (include "lockstep.routingSetting" .) "false" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lockstep-workloads
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  # A fault in this policy must not keep workloads from being created.
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ include "lockstep.excludedNamespaces" . }}
    resourceRules:
      {{- range $group, $resources := dict
        "apps" "deployments, statefulsets"
        "batch" "cronjobs, jobs"
        "jobset.x-k8s.io" "jobsets"
        "kubeflow.org" "jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs"
        "leaderworkerset.x-k8s.io" "leaderworkersets"
        "ray.io" "rayclusters, rayjobs" }}
      - apiGroups: [{{ $group }}]
        apiVersions: ["*"]
        resources: [{{ $resources }}]
        # One that exists is never refused, so it can still be scaled and deleted.
        operations: [CREATE]
      {{- end }}
  matchConditions:
    - name: is-written-by-a-user
      expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))"
  variables:
    - name: spec
      expression: dyn(object.spec)
    - name: ray
      expression: variables.spec.?rayClusterSpec.orValue(variables.spec)
    # Whatever has a pod template in its field template.
    - name: holders
      expression: >-
        [variables.spec, ?variables.spec.?jobTemplate.?spec, ?variables.ray.?headGroupSpec] +
        variables.ray.?workerGroupSpecs.orValue([]).map(group, dyn(group)) +
        variables.spec.?replicatedJobs.orValue([]).map(job, job.template.spec)
        {{- range list "jax" "mpi" "paddle" "pytorch" "tf" "xgb" }} +
        variables.spec.?{{ . }}ReplicaSpecs.orValue({}).map(name, variables.spec.{{ . }}ReplicaSpecs[name])
        {{- end }}
    - name: templates
      expression: >-
        variables.holders.filter(holder, has(holder.template)).map(holder, holder.template) +
        [?variables.spec.?leaderWorkerTemplate.?leaderTemplate, ?variables.spec.?leaderWorkerTemplate.?workerTemplate]
    # The workload, and the templates of its Jobs.
    - name: wrongPlaces
      expression: >-
        [dyn(object), ?variables.spec.?jobTemplate] + variables.spec.?replicatedJobs.orValue([]).map(job, job.template)
    {{- range $name, $list := dict "misplaced" "wrongPlaces" "placed" "templates" }}
    - name: {{ $name }}
      expression: >-
        ['lockstep-scheduler.io/gang', 'scheduling.x-k8s.io/pod-group'].filter(label,
          variables.{{ $list }}.exists(place, place.?metadata.?labels[?label].hasValue()))
    {{- end }}
  validations:
    - expression: size(variables.misplaced) == 0 || size(variables.placed) > 0 || size(variables.templates) == 0
      messageExpression: >-
        'the label ' + variables.misplaced[0] + ' is on the ' + request.kind.kind + ' and not on its pods, which would start one by one; ' +
        'move it to the labels of the pod template'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lockstep-workloads
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: lockstep-workloads
  validationActions: [Deny]
{{- end }}
