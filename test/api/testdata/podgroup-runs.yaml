# A stored object with the fields for runs. Never change it: give new fields a new file.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: workers
spec:
  minMember: 8
status:
  members: 8
  scheduled: 8
  running: 8
  succeeded: 0
  failed: 0
  devicesAwaited: {nvidia.com/gpu: 8}
  devicesInUse: {nvidia.com/gpu: 64}
  runs:
    - queuedTime: "2026-01-02T03:04:05Z"
      startTime: "2026-01-02T04:00:00Z"
      lastBindTime: "2026-01-02T04:00:01Z"
      endTime: "2026-01-02T05:00:00Z"
      members: 8
      membersWithDevices: 8
      devices: {nvidia.com/gpu: 64}
      limitSeconds: 7200
      user: ann
      reason: Preempted
      message: member workers-0 was evicted for PodGroup vision/urgent, which has a higher priority
      evictedFor: {kind: PodGroup, namespace: vision, name: urgent, uid: 0b5c6f0e-1c0e-4a55-9f0b-3d6a1f1f7a06}
    - queuedTime: "2026-01-02T05:00:00Z"
      startTime: "2026-01-02T06:00:00Z"
