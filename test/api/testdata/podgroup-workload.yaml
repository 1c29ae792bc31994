# The group of a workload that was resumed once, and has failed since.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 4
  workload:
    kind: JobSet
    name: train
    part: evaluate
    resumeTime: "2027-01-05T07:00:00Z"
    stopped:
      reason: Failed
      message: "FailedJobs: a Job has failed"
      time: "2027-01-05T08:00:00Z"
