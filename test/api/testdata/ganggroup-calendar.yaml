# A stored object with a promotion and runs at a limit. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangGroup
spec:
  podGroups: [{name: workers}]
status:
  groups: 1
  readyGroups: 1
  scheduler:
    runsAtLimit: {owner: 5d1f0c52-7b8e-4f0a-9c3d-2e6a8b4f7d10, count: 2}
  promotedAt: "2026-01-02T05:00:00Z"
