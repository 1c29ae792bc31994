apiVersion: v1
kind: ConfigMap
metadata:
  name: lockstep-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
data:
  scheduler.yaml: |
    {{- include "lockstep.config" . | nindent 4 }}
