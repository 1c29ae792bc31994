{{- /*
The configuration is in the pods' annotation. The pods of earlier releases mount this ConfigMap instead, and need it
unchanged for as long as they may restart, so an upgrade keeps what it finds.
*/}}
{{- with include "lockstep.installed" (dict "root" . "apiVersion" "v1" "kind" "ConfigMap" "namespace" .Release.Namespace "name" "lockstep-config") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: lockstep-config
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "lockstep.labels" $ | nindent 4 }}
  annotations:
    kubernetes.io/description: Only the pods of an earlier release read this. Delete it once they have been replaced.
data:
  {{- toYaml (fromYaml .).data | nindent 2 }}
{{- end }}
