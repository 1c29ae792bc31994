image:
  # `make dist` packages the chart with the name of its image here. No image is published.
  repository: localhost/lockstep
  # Empty means the chart's appVersion.
  tag: ""
  # A sha256: digest, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

crds:
  # Install and upgrade the PodGroup, GangGroup, GangTemplate, Team, NodeReservation and Overview CRDs. They stay when the release is uninstalled.
  install: true

# Scheduler names to answer to besides "lockstep", such as KubeRay's "scheduler-plugins-scheduler".
extraSchedulerNames: []

routing:
  # Send every new pod that asks for devices or a gang, and names no other scheduler, to Lockstep.
  # That needs MutatingAdmissionPolicy, which Kubernetes serves by default from 1.36.
  #   auto   Route where that is served. Elsewhere, refuse a pod that has a gang's label and the default scheduler.
  #   true   Route, and fail the install where that is not served.
  #   false  Neither route nor refuse.
  enabled: auto
  # Namespaces to leave alone, besides kube-system.
  excludedNamespaces: []

demandPods:
  # Show node autoscalers the members that a gang still lacks, as pods in the release's namespace that never run.
  enabled: true

# Arguments of the Lockstep plugin, laid over those in config/scheduler.yaml.
pluginArgs: {}

# Additions to the scheduling profile, for every scheduler name: plugins, pluginConfig and
# percentageOfNodesToScore, spelled as in a KubeSchedulerConfiguration.
profile: {}

# Scheduler extenders, spelled as in a KubeSchedulerConfiguration.
extenders: []

# An existing PriorityClass for Lockstep's own pods. Empty creates one, "lockstep", above all workloads,
# and a policy that refuses it outside the release's namespace.
priorityClassName: ""

flowSchemas:
  # Give binds and Lease renewals the API priority that kube-scheduler's have.
  enabled: true

scheduler:
  replicas: 2
  leaderElect: true
  # qps and burst, laid over those in config/scheduler.yaml.
  clientConnection: {}
  extraArgs: []
  # Environment variables, such as GOGC: "200". Unless it is set here, GOMEMLIMIT is resources.limits.memory, if there is one.
  env: {}
  resources:
    requests:
      cpu: 500m
      memory: 512Mi
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

controller:
  replicas: 2
  leaderElect: true
  extraArgs: []
  # Environment variables, such as GOGC: "200". Unless it is set here, GOMEMLIMIT is resources.limits.memory, if there is one.
  env: {}
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

monitoring:
  # The first two need the Prometheus Operator's CRDs. Set the labels that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
