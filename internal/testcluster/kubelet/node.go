package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
)

const (
	// deviceLag is how long after a change in the devices' health the Node shows it. A real kubelet takes up to ten seconds.
	deviceLag = time.Second
	// leaseInterval is short enough for a node-monitor-grace-period of ten seconds on a loaded machine.
	leaseInterval = 2 * time.Second
	leaseSeconds  = 40
)

// syncNode brings the Node's status up to date, and powers the machine off at the end of a shutdown.
func (k *kubelet) syncNode(ctx context.Context, node *corev1.Node, clock *clock) error {
	if k.state == down {
		return nil
	}
	updated := node.DeepCopy()
	if k.reportsReadiness {
		k.reportConditions(&updated.Status, clock.now)
	}
	if k.healthyDevices != nil && clock.reached(k.publishDevicesAt) {
		updated.Status.Allocatable[GPU] = *resource.NewQuantity(*k.healthyDevices, resource.DecimalSI)
	}
	if !equality.Semantic.DeepEqual(node.Status, updated.Status) {
		_, err := k.kube.CoreV1().Nodes().UpdateStatus(ctx, updated, metav1.UpdateOptions{})
		return err
	}
	unfinished := func(pod *corev1.Pod) bool { return !terminal(pod) || awaitsRemoval(pod) }
	if k.state == shuttingDown && !slices.ContainsFunc(k.podsOn(k.name), unfinished) {
		k.state = down
	}
	return nil
}

// reportConditions sets Ready, and takes back the Unknown that the node-lifecycle controller gives the conditions of a silent node.
func (k *kubelet) reportConditions(status *corev1.NodeStatus, now time.Time) {
	for i, old := range status.Conditions {
		condition := corev1.NodeCondition{Type: old.Type, Status: corev1.ConditionFalse, LastHeartbeatTime: apiTime(now), LastTransitionTime: apiTime(now)}
		switch {
		case old.Type == corev1.NodeReady && k.state == shuttingDown:
			condition.Reason = "KubeletNotReady"
			condition.Message = "node is shutting down"
		case old.Type == corev1.NodeReady:
			condition.Status = corev1.ConditionTrue
			condition.Reason = "KubeletReady"
			condition.Message = "kubelet is posting ready status"
		case old.Status != corev1.ConditionUnknown:
			continue
		}
		if condition.Status != old.Status {
			status.Conditions[i] = condition
		}
	}
}

func (k *kubelet) renewLease(ctx context.Context, node *corev1.Node, clock *clock) error {
	if k.state == down || !clock.reached(k.leaseRenewedAt.Add(leaseInterval)) {
		return nil
	}
	lease := coordinationapply.Lease(k.name, corev1.NamespaceNodeLease).
		WithOwnerReferences(metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(k.name).WithUID(node.UID)).
		WithSpec(coordinationapply.LeaseSpec().WithHolderIdentity(k.name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NewMicroTime(clock.now)))
	if _, err := k.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true}); err != nil {
		return fmt.Errorf("renew the Lease of node %s: %w", k.name, err)
	}
	k.leaseRenewedAt = clock.now
	clock.wakeAt(clock.now.Add(leaseInterval))
	return nil
}
