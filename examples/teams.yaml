# Two Teams own 16 GPUs each. Either may use what the other leaves idle, until that one wants it back.
# Apply the steps one after the other: kubectl apply -f examples/teams.yaml -l step=1, and so on.
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels: {step: "1"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
  labels: {step: "1"}
---
apiVersion: lockstep-scheduler.io/v1alpha1
kind: Team
metadata:
  name: vision
  labels: {step: "1"}
spec:
  namespaces: [vision]
  devices:
    - resource: nvidia.com/gpu
      guaranteed: 16
---
apiVersion: lockstep-scheduler.io/v1alpha1
kind: Team
metadata:
  name: speech
  labels: {step: "1"}
spec:
  namespaces: [speech]
  devices:
    - resource: nvidia.com/gpu
      guaranteed: 16
      # It never gets more than this, even of idle GPUs.
      max: 24
  # How long a job within the guarantee waits before it evicts for its room. The default is 300.
  reclaimAfterSeconds: 5
---
# This fills vision's guarantee. No other team can evict it.
apiVersion: batch/v1
kind: Job
metadata:
  name: detector
  namespace: vision
  labels: {step: "1"}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        lockstep-scheduler.io/gang: auto
    spec:
      schedulerName: lockstep
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 8
---
# This is over the guarantee. It runs on speech's idle GPUs, and can be reclaimed.
apiVersion: batch/v1
kind: Job
metadata:
  name: ablation
  namespace: vision
  labels: {step: "2"}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        lockstep-scheduler.io/gang: auto
    spec:
      schedulerName: lockstep
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 8
---
# This is within speech's guarantee, so ablation is evicted for it.
apiVersion: batch/v1
kind: Job
metadata:
  name: transcribe
  namespace: speech
  labels: {step: "3"}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        lockstep-scheduler.io/gang: auto
    spec:
      schedulerName: lockstep
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 8
