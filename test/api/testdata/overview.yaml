# A stored object with every field of an Overview. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: Overview
status:
  devices:
    - resource: nvidia.com/gpu
      total: 64
      inUse: 32
      lent: 2
      held: 6
      reserved: 8
      unschedulable: 8
      free: 10
      waiting: 48
      nodes: 8
      freeNodes: 1
      openings:
        - {devices: 10, nodes: 1, until: "2027-01-05T07:59:30Z"}
        - {devices: 16, nodes: 1, until: "2027-01-04T12:00:00Z"}
  line:
    gangs: 1
    plainPods: 1
    front: [0b0c6b0e-6f55-4d3e-9c53-0d7a3a1f4c11, 7f1d2a44-1c0b-4a5e-8d2f-5b9e6c3a7e22]
  reservations:
    - {name: firmware, start: "2027-01-05T08:00:00Z", end: "2027-01-05T12:00:00Z", nodes: 8}
  topologyLevels: [example.com/block, example.com/rack]
  lease: {namespace: lockstep-system, name: lockstep-scheduler}
