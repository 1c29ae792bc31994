# A group that follows a workload, and has yet to grow to its minMember.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 6
  surplusPolicy: Wait
  surplusStep: 2
  firstRank: 1
  expectedEndTime: "2026-01-02T03:04:05Z"
status:
  members: 6
  scheduled: 4
  running: 4
  succeeded: 0
  failed: 0
  reachedMinimum: 4
