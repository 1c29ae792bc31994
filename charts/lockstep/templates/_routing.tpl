{{/* The value of routing.enabled as text: "auto", "true" or "false". Under --reuse-values it may be absent. */}}
{{- define "lockstep.routingSetting" -}}
{{- .Values.routing | default dict | dig "enabled" "auto" }}
{{- end }}

{{/* The version of MutatingAdmissionPolicy by which pods are routed, or nothing if they are not. */}}
{{- define "lockstep.routingVersion" -}}
{{- $setting := include "lockstep.routingSetting" . }}
{{- $served := .Capabilities.APIVersions }}
{{- /* Where Helm asks no cluster, as in `helm template`, it knows no kinds but those of --api-versions. */}}
{{- $offline := not ($served.Has "v1/Pod") }}
{{- $servedByDefault := ge (include "lockstep.kubernetesMinor" . | int) 36 }}
{{- if ne $setting "false" }}
  {{- if $served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
    v1
  {{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
    v1beta1
  {{- else if and $offline $servedByDefault -}}
    v1
  {{- else if and $offline (eq $setting "true") -}}
    v1beta1
  {{- else if eq $setting "true" }}
    {{- fail "routing.enabled: this cluster does not serve MutatingAdmissionPolicy. Use Kubernetes 1.36 or later, start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true, or set routing.enabled=auto" }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The namespaces that both admission policies leave alone, as a JSON list. */}}
{{- define "lockstep.excludedNamespaces" -}}
{{- prepend ((.Values.routing).excludedNamespaces | default (list)) "kube-system" | uniq | toJson }}
{{- end }}

{{/* The scheduler names that Lockstep answers to, as a JSON list. */}}
{{- define "lockstep.schedulerNames" -}}
{{- prepend (.Values.extraSchedulerNames | default (list)) "lockstep" | toJson }}
{{- end }}

{{/* The part of an admission policy that selects new pods. Takes the root context and the scheduler names that they may have. */}}
{{- define "lockstep.matchPods" -}}
{{- $root := first . -}}
# A fault in this policy must not keep pods from being created.
failurePolicy: Ignore
matchConstraints:
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ include "lockstep.excludedNamespaces" $root }}
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
matchConditions:
  # The API server has filled in default-scheduler if the pod named none.
  - name: names-no-other-scheduler
    expression: >-
      object.spec.schedulerName in {{ last . | toJson }}
  # A static pod comes with its node.
  - name: needs-a-scheduler
    expression: "!has(object.spec.nodeName)"
  - name: is-not-lockstep
    expression: >-
      request.namespace != '{{ $root.Release.Namespace }}' ||
      !(object.spec.?serviceAccountName.orValue('') in ['lockstep-scheduler', 'lockstep-controller'])
{{- end }}

{{/*
A policy's variables. memberLabel is the label that makes the pod a member, or '' if it has none. One that is written as an
annotation counts too: Lockstep keeps such a pod waiting, where another scheduler would start it alone.
*/}}
{{- define "lockstep.memberVariables" -}}
# With the gate WorkloadWithJob, the Job controller gives each Job a PodGroup unasked, which it names JOB-HASH-JOB-pgt-0-HASH.
- name: hasOwnNativeGroup
  expression: >-
    has(object.spec.schedulingGroup) &&
    !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Job' &&
      object.spec.schedulingGroup.podGroupName.startsWith(owner.name + '-') &&
      object.spec.schedulingGroup.podGroupName.contains('-' + owner.name + '-pgt-0-'))
- name: memberLabel
  expression: >-
    object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' ? 'scheduling.x-k8s.io/pod-group' :
    {{- /* Lockstep reads no earlier version of that PodGroup, so its pods would wait for ever. The default scheduler makes a gang of them. */}}
    {{- if lt (include "lockstep.kubernetesMinor" . | int) 37 }}
    variables.hasOwnNativeGroup ? '' :
    {{- end }}
    object.metadata.?labels[?'lockstep-scheduler.io/gang'].hasValue() ||
    object.metadata.?annotations[?'lockstep-scheduler.io/gang'].hasValue() ? 'lockstep-scheduler.io/gang' :
    object.metadata.?annotations[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' ? 'scheduling.x-k8s.io/pod-group' : ''
{{- end }}

{{/* "true" if a member that is left with the default scheduler is refused, or nothing. Lockstep may answer to that name itself. */}}
{{- define "lockstep.refusesMembers" -}}
{{- $isDefaultScheduler := has "default-scheduler" (include "lockstep.schedulerNames" . | fromJsonArray) }}
{{- if and (ne (include "lockstep.routingSetting" .) "false") (not $isDefaultScheduler) -}}
  true
{{- end }}
{{- end }}
