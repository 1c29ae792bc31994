# A stored object with every field of a Team. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: Team
spec:
  namespaces: [vision, vision-dev]
  devices:
    - {resource: nvidia.com/gpu, nodeSelector: {nvidia.com/gpu.product: H100}, guaranteed: 64, max: 128}
    - {resource: gpu.example.com, max: 0}
  reclaimAfterSeconds: 0
status:
  devices:
    - {resource: nvidia.com/gpu, nodeSelector: {nvidia.com/gpu.product: H100}, guaranteed: 64, inUse: 72, over: 16, waiting: 8}
    - {resource: gpu.example.com, guaranteed: 0, inUse: 0, over: 0, waiting: 0}
  summary:
    devices: nvidia.com/gpu[H100],gpu.example.com
    guaranteed: 64,0
    max: 128,0
    inUse: 72,0
    over: 16,0
    waiting: 8,0
    problems: NamespaceNotFound
  observedGeneration: 1
  conditions:
    - type: NamespaceNotFound
      status: "True"
      reason: NamespaceNotFound
      message: the namespace vision-dev does not exist
      observedGeneration: 1
      lastTransitionTime: "2026-01-02T03:04:05Z"
