{{- $version := include "lockstep.routingVersion" . }}
{{- if $version }}
{{- $names := prepend (include "lockstep.schedulerNames" . | fromJsonArray) "default-scheduler" | uniq }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: lockstep-routing
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  {{- include "lockstep.matchPods" (list . $names) | nindent 2 }}
  # Webhooks run later, and some add the devices or the labels.
  reinvocationPolicy: IfNeeded
  # These are no matchConditions, because a policy that did not match at first is not asked again after the webhooks.
  variables:
    {{- include "lockstep.memberVariables" . | nindent 4 }}
    # An extended resource always has a limit.
    - name: asksForDevices
      expression: >-
        has(object.spec.resourceClaims) ||
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name,
            string(c.resources.limits[name]) != '0' && name.contains('/') &&
            (!name.contains('kubernetes.io/') || name.startsWith('deviceclass.resource.kubernetes.io/'))))
    # A node's agents must start while Lockstep is down, and must not keep an autoscaler from removing their node.
    - name: isDaemon
      expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
    {{- if ge (include "lockstep.kubernetesMinor" . | int) 37 }}
    - name: isMember
      expression: variables.memberLabel != '' || variables.hasOwnNativeGroup
    - name: competesForDevices
      expression: variables.asksForDevices && !variables.isDaemon
    {{- else }}
    # This Kubernetes has its own PodGroup in no version that Lockstep reads, so the pods of one would wait for ever.
    - name: isMember
      expression: variables.memberLabel != ''
    - name: competesForDevices
      expression: variables.asksForDevices && !variables.isDaemon && !has(object.spec.schedulingGroup)
    {{- end }}
    - name: isRouted
      expression: object.spec.schedulerName == 'default-scheduler' && (variables.isMember || variables.competesForDevices)
    # An autoscaler judges each pod by itself, and would break a gang to remove the node of one member.
    - name: annotations
      expression: >-
        {'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false', 'karpenter.sh/do-not-disrupt': 'true'}
    - name: missingKeys
      expression: >-
        variables.isMember && !variables.isDaemon
        ? variables.annotations.filter(key, !object.metadata.?annotations[?key].hasValue()) : []
    - name: needsAnnotationMap
      expression: size(variables.missingKeys) > 0 && !has(object.metadata.annotations)
  # This is one mutation, since each encodes and decodes the pod.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (variables.isRouted ? [JSONPatch{op: 'replace', path: '/spec/schedulerName', value: 'lockstep'}] : []) +
          (variables.needsAnnotationMap ? [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}] : []) +
          variables.missingKeys.map(key,
            JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(key), value: variables.annotations[key]})
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: lockstep-routing
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: lockstep-routing
{{- end }}
