package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// draLabel is on the nodes whose GPUs are DRA devices. Pods ask for those as they do for the others.
	draLabel  = "soak/dra"
	draDriver = "gpu.example.com"
)

// gpusOf returns how many GPUs a node has.
func gpusOf(node *corev1.Node) int64 {
	if node.Labels[draLabel] != "" {
		return gpusPerNode
	}
	return gpus(node.Status.Allocatable)
}

// moveToDRA has a driver provide the GPUs of nodes in the place of a device plugin.
func (l *load) moveToDRA(ctx context.Context, nodes []*node) error {
	errs := []error{l.create(ctx, &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: draDriver}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(string(testcluster.GPU))},
	})}
	for _, n := range nodes {
		n.template.Labels[draLabel] = "true"
		delete(n.template.Status.Capacity, testcluster.GPU)
		delete(n.template.Status.Allocatable, testcluster.GPU)
		errs = append(errs, l.create(ctx, testcluster.DeviceSlice(n.template.Name, draDriver, "gpu", gpusPerNode)))
	}
	return errors.Join(errs...)
}

// reapClaims deletes the claims of the pods that have ended or gone, as Kubernetes' controllers would.
func (l *load) reapClaims(ctx context.Context, w *world) error {
	var errs []error
	for _, claim := range w.claims {
		owner := metav1.GetControllerOf(claim)
		lives := func(pod *corev1.Pod) bool { return pod.UID == owner.UID && !ended(pod) }
		if slices.ContainsFunc(w.pods, lives) {
			continue
		}
		// The watch of pods may be behind that of claims.
		pod := &corev1.Pod{}
		if err := client.IgnoreNotFound(l.cluster.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: owner.Name}, pod)); err != nil || lives(pod) {
			errs = append(errs, err)
			continue
		}
		errs = append(errs, l.cluster.Delete(ctx, claim.DeepCopy()),
			l.cluster.Patch(ctx, claim.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))))
	}
	return errors.Join(errs...)
}

func devicesOf(claim *resourcev1.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if claim.Status.Allocation == nil {
		return nil
	}
	return claim.Status.Allocation.Devices.Results
}

// doubleBooked needs no grace, since claims arrive on one watch.
func (w *world) doubleBooked() (found []finding) {
	holders := map[string]string{}
	for _, claim := range w.claims {
		for _, result := range devicesOf(claim) {
			device := result.Pool + "/" + result.Device
			if other, taken := holders[device]; taken {
				found = append(found, finding{overcommitted, device, fmt.Sprintf("%s and %s both have it", other, claim.Name)})
			}
			holders[device] = claim.Name
		}
	}
	return found
}

// wrongDevices returns the pods on a DRA node that lack some of their GPUs there, and those that wait and have some.
func (w *world) wrongDevices() (found []finding) {
	has := map[types.UID]map[string]int64{}
	for _, claim := range w.claims {
		owner := metav1.GetControllerOf(claim).UID
		for _, result := range devicesOf(claim) {
			if has[owner] == nil {
				has[owner] = map[string]int64{}
			}
			has[owner][result.Pool]++
		}
	}
	for _, pod := range w.pods {
		node := w.nodes[pod.Spec.NodeName]
		lacks := occupies(pod) && node != nil && node.Labels[draLabel] != "" && has[pod.UID][node.Name] != request(pod)
		if lacks || waits(pod) && has[pod.UID] != nil {
			found = append(found, finding{misallocated, string(pod.UID), fmt.Sprintf("%s asks for %d on node %q, and has %v", pod.Name, request(pod), pod.Spec.NodeName, has[pod.UID])})
		}
	}
	return found
}
