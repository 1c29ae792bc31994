# Each released number at its lowest.
pluginArgs: {scheduleTimeoutSeconds: 1, mode: Strict, reserveAfterSeconds: -1, repairSeconds: 0, memberLossPolicy: Keep, maxHoldSeconds: 1, maxAgeingSeconds: 1, minRunSeconds: 0}
image: {pullPolicy: Never}
profile: {percentageOfNodesToScore: 0}
scheduler:
  replicas: 0
  clientConnection: {qps: 1, burst: 1}
controller:
  replicas: 0
