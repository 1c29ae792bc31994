# A stored object with references to other namespaces, patience and a loan to a surplus member. Never change it: give new fields a new file.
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
  blockedBy:
    - {kind: PodGroup, uid: 0b5c6f0e-1c0e-4a55-9f0b-3d6a1f1f7a04}
  scheduler:
    patienceSeconds: 7200
    loans:
      - borrower: {kind: Pod, uid: 0b5c6f0e-1c0e-4a55-9f0b-3d6a1f1f7a05}
        since: "2026-01-02T04:00:00Z"
        surplus: true
    eviction:
      preemptor: {kind: Pod, uid: 0b5c6f0e-1c0e-4a55-9f0b-3d6a1f1f7a03}
      reason: Overstayed
      createdUntil: "2026-01-02T03:04:00Z"
      boundUntil: "2026-01-02T03:04:06Z"
