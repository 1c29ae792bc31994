# The group of a workload that was resumed once, and has failed since.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangGroup
spec:
  podGroups: [{name: workers}]
  workload:
    kind: JobSet
    name: train
    part: evaluate
    resumeTime: "2027-01-05T07:00:00Z"
    stopped:
      reason: Failed
      message: "FailedJobs: a Job has failed"
      time: "2027-01-05T08:00:00Z"
