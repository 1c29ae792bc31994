# Values for the chart of the last release.
image: {repository: registry.example.com/lockstep}
extraSchedulerNames: [scheduler-plugins-scheduler]
pluginArgs: {memberLossPolicy: DeleteGroup, repairSeconds: 1, maxHoldSeconds: 7200}
profile:
  pluginConfig:
    - name: NodeResourcesFit
      args:
        scoringStrategy: {type: MostAllocated}
scheduler:
  clientConnection: {qps: 200, burst: 400}
  extraArgs: [--v=2]
controller:
  replicas: 3
monitoring:
  dashboard: {enabled: true}
