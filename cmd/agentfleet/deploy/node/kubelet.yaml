apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /run/kubernetes/ca.crt}
clusterDomain: cluster.local
clusterDNS: [10.200.0.1]
resolvConf: ""
volumePluginDir: /run/kubernetes/flex

# The machine is not the kubelet's: it manages none of its cgroups, limits, swap or disk.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
maxOpenFiles: 4096
oomScoreAdj: 0
evictionHard: {memory.available: 50Mi}
imageGCHighThresholdPercent: 100
