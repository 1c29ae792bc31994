# All four pods share one zone, or none starts. Within it they use as few racks as possible.
# Any node label will do as a key.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: allreduce
spec:
  minMember: 4
  topology:
    required: topology.kubernetes.io/zone
    preferred: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: allreduce
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: allreduce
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
