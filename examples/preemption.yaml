# A gang of high priority evicts others, but only if it then fits whole.
# A gang that it evicts goes whole too, so no GPU is left to a job that cannot progress.
# That job loses nothing but time: it uses up no retry, and runs again once there is room.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 1000
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hotfix
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels:
        lockstep-scheduler.io/gang: auto
    spec:
      schedulerName: lockstep
      priorityClassName: urgent
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 8
