{{- /* Not Chart.yaml's kubeVersion, which refuses an API server built from source: that calls itself v0.0.0. */}}
{{- if lt (include "lockstep.kubernetesMinor" . | int) 34 }}
  {{- fail (printf "Lockstep needs Kubernetes 1.34 or later, not %s. Where Helm asks no cluster, as in helm template, pass --kube-version" .Capabilities.KubeVersion.Version) }}
{{- end }}

{{- define "lockstep.schedulerContainer" -}}
args:
  - --config=/etc/lockstep/scheduler.yaml
  - --secure-port=10259
ports:
  - name: metrics
    containerPort: 10259
startupProbe:
  httpGet: {path: /livez, port: metrics, scheme: HTTPS}
  periodSeconds: 2
  failureThreshold: 60
# /healthz, unlike /livez, fails in a leader that has stopped renewing its Lease.
livenessProbe:
  httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
{{- include "lockstep.component" (dict "root" . "name" "scheduler" "container" (include "lockstep.schedulerContainer" .)) }}
