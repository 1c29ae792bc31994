package testcluster

// admissionFlags are for kube-apiserver. Only the node-lifecycle controller would lift the not-ready taint from a new node.
func (o Options) admissionFlags() []string {
	if o.NodeLifecycle {
		return nil
	}
	return []string{"--disable-admission-plugins=TaintNodesByCondition"}
}

// nodeLifecycleFlags are for kube-controller-manager. Without NodeLifecycle nodes send no heartbeats, and must not be declared dead for it.
func (o Options) nodeLifecycleFlags() []string {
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
