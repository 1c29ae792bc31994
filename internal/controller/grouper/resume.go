package grouper

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// resume ends the suspension that has carried w through an eviction, once its last pod has gone. It reports whether that is yet to come.
func (g *Grouper) resume(ctx context.Context, kind *watchedKind, w *workload.Workload) (waits bool, _ error) {
	interruption := w.Interruption
	if interruption == nil {
		return false, nil
	}
	if !interruption.Resumed {
		if !interruption.Noticed {
			return false, nil
		}
		// The pods need not be members, so no cache has them.
		pods, err := g.config.Kube.CoreV1().Pods(w.Meta.Namespace).List(ctx, metav1.ListOptions{LabelSelector: interruption.PodSelector})
		if err != nil {
			return false, fmt.Errorf("list the pods of %s: %w", w.Meta.Name, err)
		}
		// A job that has ended may keep its pods for good.
		if w.Stop == nil && !w.Deleted && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return metav1.IsControlledBy(&pod, &w.Meta) }) {
			return true, nil
		}
	}
	patch, err := json.Marshal(w.Resumption())
	if err == nil {
		_, err = kind.client.Namespace(w.Meta.Namespace).Patch(ctx, w.Meta.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: source.Manager})
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("resume %s: %w", w.Meta.Name, err)
	}
	return apierrors.IsConflict(err), nil
}
