{{/*
Objects have fixed names. Two releases would schedule the same pods against each other,
and with fixed names Helm refuses the second.
*/}}

{{- define "lockstep.labels" -}}
app.kubernetes.io/name: lockstep
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes "scheduler" or "controller". */}}
{{- define "lockstep.selector" -}}
app.kubernetes.io/name: lockstep
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root context and a map of the user's labels. Ours win. */}}
{{- define "lockstep.labelsWith" -}}
{{- toYaml (merge (include "lockstep.labels" (first .) | fromYaml) (last .)) }}
{{- end }}
