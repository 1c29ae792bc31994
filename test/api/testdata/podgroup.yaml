# A stored object with every field set. Add new fields, and never change the ones that are here.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: workers
spec:
  minMember: 8
  minResources: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "8"}
  scheduleTimeoutSeconds: 90
  gangGroup: {name: job}
  topology: {required: topology.kubernetes.io/zone, preferred: rack}
  mode: NonStrict
  reserveAfterSeconds: -1
  repairSeconds: 45
  memberLossPolicy: DeleteGroup
status:
  phase: Failed
  members: 5
  scheduled: 4
  running: 3
  succeeded: 1
  failed: 1
  departures: {cleanedUp: 1, lost: 2, unexplained: 1}
  mode: NonStrict
  occupiedBy: default/train
  scheduleStartTime: "2026-01-02T03:04:05Z"
  observedGeneration: 1
  conditions:
    - type: Degraded
      status: "True"
      reason: MemberLost
      message: member workers-0 failed
      observedGeneration: 1
      lastTransitionTime: "2026-01-02T04:00:00Z"
