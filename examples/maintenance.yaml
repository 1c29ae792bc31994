# A rack goes down for four hours. Until then it runs the jobs that end in time.
# Set start and end, and apply the steps one after the other: kubectl apply -f examples/maintenance.yaml -l step=1, and so on.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: NodeReservation
metadata:
  name: rack-1-firmware
  labels: {step: "1"}
spec:
  nodeSelector:
    matchLabels: {example.com/rack: rack-1}
  start: "2030-01-08T08:00:00Z"
  end: "2030-01-08T12:00:00Z"
---
# Jobs that give no limit get one of an hour, and none runs for more than a week.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: Team
metadata:
  name: everyone
  labels: {step: "1"}
spec:
  namespaces: [default]
  defaultRunSeconds: 3600
  maxRunSeconds: 604800
---
# This needs both racks for three days. If the window is nearer than that, it waits for its end.
apiVersion: batch/v1
kind: Job
metadata:
  name: long-run
  labels: {step: "2"}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels:
        lockstep-scheduler.io/gang: auto
    spec:
      schedulerName: lockstep
      restartPolicy: Never
      activeDeadlineSeconds: 259200
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 8
---
# This has the Team's default limit, so it can use the rack until an hour before the window.
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  labels: {step: "2"}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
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
