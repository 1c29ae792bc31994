# A stored object with the nodes that it holds. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangGroup
spec:
  podGroups: [{name: workers}]
status:
  groups: 1
  readyGroups: 1
  scheduler:
    heldNodeCount: 2
    heldNodes:
      - {name: r7-1, devices: {nvidia.com/gpu: 8}, occupied: {nvidia.com/gpu: 2}}
      - {name: r7-2}
