# A stored object with every field of a NodeReservation. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: NodeReservation
spec:
  nodeSelector:
    matchLabels: {example.com/rack: r7}
    matchExpressions:
      - {key: kubernetes.io/hostname, operator: NotIn, values: [r7-1]}
  start: "2027-01-05T08:00:00Z"
  end: "2027-01-05T12:00:00Z"
  namespaces: [vision]
  drainSeconds: 0
status:
  phase: Upcoming
  nodes: 8
  clearNodes: 3
  allClearTime: "2027-01-05T07:00:00Z"
  allClear: "2027-01-05T07:00:00Z"
  message: all nodes will be clear in time
  observedGeneration: 1
