# A NonStrict gang holds each slot that comes free, so smaller jobs cannot keep overtaking it.
# If it is not whole after scheduleTimeoutSeconds, it lets go and tries again later.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: sweep
spec:
  minMember: 8
  mode: NonStrict
  scheduleTimeoutSeconds: 600
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: sweep
    spec:
      schedulerName: lockstep
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 4
