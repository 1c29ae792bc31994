# A stored object with a turn and a guarantee. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangGroup
spec:
  podGroups: [{name: workers}]
status:
  groups: 1
  readyGroups: 1
  scheduler:
    turn: "2026-01-02T05:00:00Z"
    guarantee: Over
