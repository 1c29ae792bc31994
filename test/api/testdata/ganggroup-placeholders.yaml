# The room that is held for members which have yet to be created.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangGroup
spec:
  podGroups: [{name: workers}]
status:
  groups: 1
  readyGroups: 1
  scheduler:
    placeholders:
      - {podGroup: workers, node: node-2, priority: 100, resources: {nvidia.com/gpu: "3"}, until: "2026-01-02T03:04:05Z"}
