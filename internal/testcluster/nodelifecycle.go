package testcluster

// nodeAPIFlags are those of kube-apiserver that depend on what runs the nodes.
func (o Options) nodeAPIFlags(credentials credentials) []string {
	switch {
	case o.RealKubelets:
		return []string{
			"--authorization-mode=Node,RBAC",
			"--enable-admission-plugins=NodeRestriction",
			"--kubelet-preferred-address-types=InternalIP",
			// A scheduler in a pod expects the cluster to publish these authorities. No client has a certificate from them.
			"--client-ca-file=" + credentials.certFile,
			"--requestheader-client-ca-file=" + credentials.certFile,
			"--requestheader-allowed-names=front-proxy-client",
		}
	case o.NodeLifecycle:
		return []string{"--authorization-mode=RBAC"}
	default:
		// Only the node-lifecycle controller would lift the not-ready taint from a new node.
		return []string{"--authorization-mode=RBAC", "--disable-admission-plugins=TaintNodesByCondition"}
	}
}

// nodeLifecycleFlags are for kube-controller-manager. Without NodeLifecycle nodes send no heartbeats, and must not be declared dead for it.
func (o Options) nodeLifecycleFlags() []string {
	if o.RealKubelets {
		// A real kubelet renews its Lease every ten seconds, and needs the default grace period.
		return nil
	}
	if !o.NodeLifecycle {
		return []string{"--controllers=*,-node-lifecycle-controller"}
	}
	return []string{
		"--node-monitor-grace-period=12s",
		"--node-monitor-period=1s",
		// Every dead node is tainted at once, unless all nodes are dead. Then the controller evicts nothing.
		"--node-eviction-rate=100",
		"--unhealthy-zone-threshold=1",
	}
}
