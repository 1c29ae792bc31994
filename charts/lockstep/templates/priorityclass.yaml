{{- /* An upgrade to another class keeps this one. If that class is missing, the old pods must still be able to come back. */}}
{{- $installed := include "lockstep.installed" (dict "root" . "apiVersion" "scheduling.k8s.io/v1" "kind" "PriorityClass" "name" "lockstep") }}
{{- if or (not .Values.priorityClassName) $installed }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: lockstep
  labels:
    {{- include "lockstep.labels" . | nindent 4 }}
# The highest value outside the system classes, which some clusters allow only in kube-system.
value: 1000000000
description: For Lockstep's scheduler and controller, so that no workload preempts them.
{{- end }}
