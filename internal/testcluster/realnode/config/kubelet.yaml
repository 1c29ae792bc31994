apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [{{.DNS}}]
clusterDomain: {{.Domain}}
resolvConf: ""
# Only the cluster's sandbox can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}

# Take the machine as it is.
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: {{.MaxOpenFiles}}
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins

# How full the machine's disk and memory are is not for a node to act on.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: "0%"}
