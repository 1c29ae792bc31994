# The simplest gang: six pods that start together or not at all.
# A pod joins with the pod-group label and schedulerName: lockstep.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: pretrain
spec:
  minMember: 6
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 6
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: pretrain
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
