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
  # Install and upgrade the PodGroup, GangGroup and GangTemplate CRDs. They stay when the release is uninstalled.
  install: true

# Scheduler names to answer to besides "lockstep", such as KubeRay's "scheduler-plugins-scheduler".
extraSchedulerNames: []

routing:
  # Send every new pod that asks for devices or a gang, and names no other scheduler, to Lockstep. Recommended.
  # It needs MutatingAdmissionPolicy, which Kubernetes serves by default from 1.36.
  enabled: false
  # Namespaces to leave alone, besides kube-system.
  excludedNamespaces: []

# Arguments of the Lockstep plugin, laid over those in config/scheduler.yaml.
pluginArgs: {}

# Additions to the scheduling profile, for every scheduler name: plugins, pluginConfig and
# percentageOfNodesToScore, spelled as in a KubeSchedulerConfiguration.
profile: {}

# Scheduler extenders, spelled as in a KubeSchedulerConfiguration.
extenders: []

# An existing PriorityClass for Lockstep's own pods. Empty creates one, "lockstep", above all workloads.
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
