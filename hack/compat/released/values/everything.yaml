# Each released value, with something other than its default. The plugin's arguments are at their highest.
global: {team: ml}
image:
  repository: registry.example.com:5000/ml/lockstep
  tag: v0.1.0
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
  pullSecrets: [login]
crds: {install: false}
extraSchedulerNames: [scheduler-plugins-scheduler]
routing: {enabled: true, excludedNamespaces: [monitoring]}
pluginArgs:
  scheduleTimeoutSeconds: 2147483647
  mode: NonStrict
  reserveAfterSeconds: 2147483647
  repairSeconds: 2147483647
  memberLossPolicy: DeleteGroup
  maxHoldSeconds: 2147483647
  maxAgeingSeconds: 2147483647
  minRunSeconds: 2147483647
  packDevices: false
  topologyLevels: [topology.kubernetes.io/zone, example.com/rack]
profile:
  percentageOfNodesToScore: 100
  plugins:
    multiPoint: {disabled: [{name: ImageLocality}]}
    preEnqueue: {enabled: [{name: SchedulingGates}]}
    preFilter: {enabled: [{name: NodePorts}]}
    filter: {enabled: [{name: NodePorts}]}
    postFilter: {disabled: [{name: DefaultPreemption}]}
    preScore: {enabled: [{name: NodeResourcesFit}]}
    score: {enabled: [{name: NodeResourcesFit, weight: 5}]}
    reserve: {enabled: [{name: VolumeBinding}]}
    permit: {}
    preBind: {enabled: [{name: VolumeBinding}]}
    bind: {enabled: [{name: DefaultBinder}]}
    postBind: {}
  pluginConfig:
    - name: NodeResourcesFit
      args:
        scoringStrategy: {type: MostAllocated}
extenders:
  - urlPrefix: https://extender.example.com
    filterVerb: filter
    preemptVerb: preempt
    prioritizeVerb: prioritize
    bindVerb: bind
    weight: 1
    enableHTTPS: true
    tlsConfig: {serverName: extender}
    httpTimeout: 5s
    nodeCacheCapable: true
    managedResources: [{name: example.com/gpu, ignoredByScheduler: true}]
    ignorable: true
priorityClassName: system-cluster-critical
flowSchemas: {enabled: false}
scheduler:
  <<: &component
    replicas: 1
    leaderElect: false
    extraArgs: [--v=2]
    resources:
      requests: {cpu: 0.5, memory: 1Gi, ephemeral-storage: 1G}
      limits: {cpu: 2000m, memory: 2Gi}
    podLabels: {team: ml}
    podAnnotations: {example.com/owner: ml}
    nodeSelector: {pool: system}
    tolerations: [{key: pool, operator: Equal, value: system, effect: NoExecute, tolerationSeconds: 60}]
    affinity: {nodeAffinity: {}, podAffinity: {}, podAntiAffinity: {}}
  clientConnection: {qps: 5000, burst: 5000}
controller: *component
monitoring:
  serviceMonitor: {enabled: true, interval: 1m30s, labels: {release: prometheus}}
  alerts: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true, labels: {folder: ml}}
