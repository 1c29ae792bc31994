# The size of a gang.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: GangTemplate
spec:
  minMember: 4
