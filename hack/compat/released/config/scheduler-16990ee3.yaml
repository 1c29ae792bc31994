# The scheduler's default configuration. The demo, the tests and the chart all start from this file.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: kube-system
  resourceName: lockstep-scheduler
clientConnection:
  # A gang is useless until its last bind. At kube-scheduler's 50 QPS, 1,000 pods take 18 s.
  qps: 500
  burst: 1000
profiles:
  - schedulerName: lockstep
    plugins:
      multiPoint:
        enabled:
          - name: Lockstep
        disabled:
          - name: PrioritySort
    pluginConfig:
      - name: Lockstep
        args:
          scheduleTimeoutSeconds: 60
          mode: Strict
          reserveAfterSeconds: 300
          repairSeconds: 30
          memberLossPolicy: Keep
          maxHoldSeconds: 3600
          maxAgeingSeconds: 604800
          minRunSeconds: 0
          packDevices: true
          topologyLevels: []
