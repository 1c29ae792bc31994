# A stored object with a turn and a guarantee. Never change it: give new fields a new file.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 8
status:
  members: 8
  scheduled: 0
  running: 0
  succeeded: 0
  failed: 0
  scheduler:
    turn: "2026-01-02T05:00:00Z"
    guarantee: Within
