# A sweep is no gang: each of its pods is a trial of its own. With minMember: 1 they start as room comes free,
# none is evicted because of another, and no room is kept for one that is lost.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangTemplate
metadata:
  name: sweep
spec:
  minMember: 1
---
apiVersion: batch/v1
kind: Job
metadata:
  name: trials
spec:
  completionMode: Indexed
  completions: 24
  parallelism: 12
  # A trial that fails does not end the others.
  backoffLimitPerIndex: 1
  template:
    metadata:
      labels:
        lockstep-scheduler.io/gang: sweep
    spec:
      schedulerName: lockstep
      restartPolicy: Never
      # A limit lets a trial borrow room that is held for a large gang.
      activeDeadlineSeconds: 600
      containers:
        - name: main
          image: busybox
          command: [sleep, "300"]
          resources:
            limits:
              nvidia.com/gpu: 4
