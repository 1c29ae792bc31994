{{- if not .Values.priorityClassName }}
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
