{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
{{- range list "scheduler" "controller" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: lockstep-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labelsWith" (list $ ($monitoring.serviceMonitor.labels | default dict)) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "lockstep.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      {{- if eq . "scheduler" }}
      # The label "namespace" names a tenant. Prometheus would otherwise put the scheduler's own there.
      honorLabels: true
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # Like kube-scheduler, it signs its own certificate at start-up.
        insecureSkipVerify: true
      {{- end }}
{{- end }}
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lockstep
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labelsWith" (list . ($monitoring.alerts.labels | default dict)) | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lockstep-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labelsWith" (list . ($monitoring.dashboard.labels | default dict)) | nindent 4 }}
data:
  lockstep.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
