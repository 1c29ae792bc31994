# A stored object with every field set. Add new fields, and never change the ones that are here.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangGroup
metadata:
  name: job
spec:
  podGroups: [{name: workers}, {name: servers}]
  scheduleTimeoutSeconds: 120
  topology: {required: topology.kubernetes.io/region, preferred: topology.kubernetes.io/zone}
  mode: Strict
  reserveAfterSeconds: 0
  repairSeconds: 0
  memberLossPolicy: Keep
status:
  phase: Pending
  groups: 2
  readyGroups: 1
  mode: Strict
  observedGeneration: 1
  conditions:
    - type: Scheduled
      status: "False"
      reason: WaitingForMembers
      message: PodGroup servers has 0 of 2 members
      observedGeneration: 1
      lastTransitionTime: "2026-01-02T03:04:05Z"
