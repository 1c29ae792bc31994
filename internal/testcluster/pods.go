package testcluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Members lists the pods that name a PodGroup, in every phase, by name.
func (c *Cluster) Members(ctx context.Context, namespace, group string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{schedulingv1alpha1.PodGroupLabel: group}); err != nil {
		return nil, fmt.Errorf("list the members of %s/%s: %w", namespace, group, err)
	}
	return pods.Items, nil
}

// AwaitBound waits until exactly n members of a PodGroup have a node, and returns them.
func (c *Cluster) AwaitBound(ctx context.Context, namespace, group string, n int) (bound []corev1.Pod, err error) {
	err = Eventually(ctx, func() error {
		members, err := c.Members(ctx, namespace, group)
		if err != nil {
			return err
		}
		if bound = Bound(members); len(bound) != n {
			return fmt.Errorf("%d members of %s/%s are bound, want %d", len(bound), namespace, group, n)
		}
		return nil
	})
	return bound, err
}

// Bound picks the pods that have a node.
func Bound(pods []corev1.Pod) []corev1.Pod {
	var bound []corev1.Pod
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			bound = append(bound, pod)
		}
	}
	return bound
}

// SetPhase writes a pod's phase and nothing else. It is the quick way to end a pod where it does not matter how.
func (c *Cluster) SetPhase(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase))
	if err := c.Status().Patch(ctx, pod, patch); err != nil {
		return fmt.Errorf("set pod %s/%s to %s: %w", pod.Namespace, pod.Name, phase, err)
	}
	return nil
}
