# A run that has never been ready.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 2
status:
  members: 2
  scheduled: 2
  running: 1
  succeeded: 0
  failed: 0
  runStartTime: "2026-01-02T03:04:05Z"
  runReadiness: NeverReady
