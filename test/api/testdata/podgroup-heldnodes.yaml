# A stored object with the nodes that it holds. Never change it: give new fields a new file.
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
    heldNodeCount: 2
    heldNodes:
      - {name: r7-1, devices: {nvidia.com/gpu: 8}, occupied: {nvidia.com/gpu: 2}}
      - {name: r7-2}
