{{/* The scheduler's configuration: config/scheduler.yaml with the values laid over it. */}}
{{- define "lockstep.config" -}}
{{- $config := .Files.Get "files/scheduler.yaml" | fromYaml }}
{{- $_ := set $config.leaderElection "leaderElect" .Values.scheduler.leaderElect }}
{{- $_ = set $config.leaderElection "resourceNamespace" .Release.Namespace }}
{{- $_ = mergeOverwrite $config.clientConnection (.Values.scheduler.clientConnection | default dict) }}
{{- with .Values.extenders }}
  {{- $_ = set $config "extenders" . }}
{{- end }}

{{- $profile := first $config.profiles }}
{{- range $profile.pluginConfig }}
  {{- if eq .name "Lockstep" }}
    {{- $_ = mergeOverwrite .args ($.Values.pluginArgs | default dict) }}
  {{- end }}
{{- end }}
{{- include "lockstep.extendProfile" (list $profile (.Values.profile | default dict)) }}

{{- range .Values.extraSchedulerNames }}
  {{- if eq . $profile.schedulerName }}
    {{- fail (printf "extraSchedulerNames: %q is always served; list only the other names" .) }}
  {{- end }}
  {{- $_ = set $config "profiles" (append $config.profiles (set (deepCopy $profile) "schedulerName" .)) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* Adds the user's profile to ours, in place. Lists are appended to, so the plugin stays enabled. */}}
{{- define "lockstep.extendProfile" -}}
{{- $profile := first . }}
{{- $extra := last . }}
{{- range $point, $lists := $extra.plugins }}
  {{- range $lists.disabled }}
    {{- if or (eq .name "Lockstep") (and (eq .name "*") (has $point (list "preEnqueue" "preFilter" "filter" "reserve" "permit"))) }}
      {{- fail (printf "profile.plugins.%s.disabled: %q would turn off part of the Lockstep plugin" $point .name) }}
    {{- end }}
  {{- end }}
  {{- $merged := get $profile.plugins $point | default dict }}
  {{- range $list, $plugins := $lists }}
    {{- $_ := set $merged $list (concat (get $merged $list | default (list)) $plugins | uniq) }}
  {{- end }}
  {{- $_ := set $profile.plugins $point $merged }}
{{- end }}
{{- range $extra.pluginConfig }}
  {{- if eq .name "Lockstep" }}
    {{- fail "profile.pluginConfig: set the Lockstep plugin's arguments in pluginArgs" }}
  {{- end }}
  {{- $_ := set $profile "pluginConfig" (append $profile.pluginConfig .) }}
{{- end }}
{{- $_ := mergeOverwrite $profile (pick $extra "percentageOfNodesToScore") }}
{{- end }}
