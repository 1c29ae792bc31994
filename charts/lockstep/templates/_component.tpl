{{/*
The environment variables of a container. Takes the values of the scheduler or of the controller.
With GOMEMLIMIT, Go collects garbage more often as the container nears its memory limit.
*/}}
{{- define "lockstep.env" -}}
{{- $env := .env | default dict }}
{{- if and ((.resources).limits).memory (not (hasKey $env "GOMEMLIMIT")) }}
- name: GOMEMLIMIT
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: "1"}
{{- end }}
{{- range $name, $value := $env }}
- name: {{ quote $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}

{{/*
All that the scheduler and the controller have in common. Takes a dict:
  root       the root context
  name       "scheduler" or "controller"
  container  the container's args, ports and probes, as YAML
*/}}
{{- define "lockstep.component" -}}
{{- $root := .root }}
{{- $values := get $root.Values .name }}
{{- $image := $root.Values.image }}
{{- $labels := include "lockstep.labelsWith" (list $root (include "lockstep.selector" .name | fromYaml)) }}
{{- if and (gt (int $values.replicas) 1) (not $values.leaderElect) }}
  {{- fail (printf "%[1]s.replicas is %[2]d but %[1]s.leaderElect is false: several replicas need leader election" .name (int $values.replicas)) }}
{{- end }}
{{- range $values.extraArgs }}
  {{- if regexMatch "^--?(config|scheduler[-_]config|leader[-_]elect([-_]resource[-_][a-z]+)?)(=|$)" . }}
    {{- fail (printf "%s.extraArgs: %s would override the chart's configuration or leader election" $.name .) }}
  {{- end }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lockstep-{{ .name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lockstep-{{ .name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels:
      {{- include "lockstep.selector" .name | nindent 6 }}
  strategy:
    {{- if $values.leaderElect }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- else }}
    {{- /* With no election, the old pod must be gone before the new one starts. */}}
    type: Recreate
    {{- end }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (fromYaml $labels) ($values.podLabels | default dict)) | nindent 8 }}
      annotations:
        {{- /* Each pod carries its own configuration. A shared ConfigMap would hand a bad upgrade to the old pods too. */}}
        {{- $config := dict "lockstep-scheduler.io/config" (include "lockstep.config" $root) }}
        {{- toYaml (merge $config ($values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: lockstep-{{ .name }}
      priorityClassName: {{ $root.Values.priorityClassName | default "lockstep" | quote }}
      {{- /* The scheduler takes up to 25 s to finish the gangs that it has released. */}}
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- with $image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .name }}
          {{- if $image.digest }}
          image: "{{ $image.repository }}@{{ $image.digest }}"
          {{- else }}
          image: "{{ $image.repository }}:{{ $image.tag | default $root.Chart.AppVersion }}"
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          command: [/usr/local/bin/lockstep-{{ .name }}]
          {{- $container := fromYaml .container }}
          {{- $_ := set $container "args" (concat $container.args ($values.extraArgs | default (list))) }}
          {{- toYaml $container | nindent 10 }}
          {{- with include "lockstep.env" $values | trim }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/lockstep
              readOnly: true
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: scheduler.yaml
                fieldRef:
                  fieldPath: metadata.annotations['lockstep-scheduler.io/config']
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "lockstep.selector" $.name | nindent 14 }}
        {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lockstep-{{ .name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "lockstep.selector" .name | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: lockstep-{{ .name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "lockstep.selector" .name | nindent 4 }}
  ports:
    - name: metrics
      port: {{ (first $container.ports).containerPort }}
      targetPort: metrics
{{- end }}
