{{- define "lockstep.controllerContainer" -}}
args:
  - --scheduler-config=/etc/lockstep/scheduler.yaml
  - --leader-elect={{ .Values.controller.leaderElect }}
  - --metrics-bind-address=:8080
  - --health-probe-bind-address=:8081
ports:
  - name: metrics
    containerPort: 8080
  - name: health
    containerPort: 8081
startupProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: health}
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: health}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
{{- include "lockstep.component" (dict "root" . "name" "controller" "container" (include "lockstep.controllerContainer" .)) }}
