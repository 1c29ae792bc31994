# A placeholder with all that a pod template can say, and the room that is held for it.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 4
  placeholder:
    labels: {app: train}
    containers:
      - name: proxy
        type: Sidecar
        resources: &resources {requests: {cpu: "1"}, limits: {cpu: "2"}}
        hostPorts: [{port: 8080, protocol: UDP, ip: 10.0.0.1}]
    podResources: *resources
    podAffinity: &affinity
      requiredDuringSchedulingIgnoredDuringExecution:
        - &term
          topologyKey: rack
          labelSelector: &selector {matchLabels: {app: train}, matchExpressions: [{key: tier, operator: In, values: [a]}]}
          namespaceSelector: *selector
          namespaces: [team]
          matchLabelKeys: [run]
          mismatchLabelKeys: [shard]
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, podAffinityTerm: *term}]
    podAntiAffinity: *affinity
    topologySpreadConstraints:
      - topologyKey: zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: *selector
        matchLabelKeys: [run]
        minDomains: 2
        nodeAffinityPolicy: Honor
        nodeTaintsPolicy: Ignore
    runtimeClassName: sandbox
    resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
    volumes:
      - name: data
        claimTemplate: &claim
          storageClassName: local
          accessModes: [ReadWriteOnce]
          volumeMode: Block
          volumeAttributesClassName: fast
          selector: *selector
          resources: {requests: {storage: 1Gi}, limits: {storage: 2Gi}}
    copyOf: {matchLabels: {controller-revision-hash: train-1}, wholeGang: true}
    podsPerJob: 2
status:
  members: 1
  scheduled: 1
  running: 1
  succeeded: 0
  failed: 0
  scheduler:
    placeholders:
      - {podGroup: stored, node: node-2, priority: 100, resources: {nvidia.com/gpu: "3"}, until: "2026-01-02T03:04:05Z"}
