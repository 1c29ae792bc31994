# A stored object with run limits. Never change it: give new fields a new file.
apiVersion: lockstep-scheduler.io/v1alpha1
kind: Team
spec:
  namespaces: [vision]
  reclaimAfterSeconds: 300
  defaultRunSeconds: 86400
  maxRunSeconds: 604800
