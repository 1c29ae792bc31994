package host

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

const limitTimeout = 30 * time.Second

// limitPatch carries the pod's UID, so that it cannot land on another pod of the same name.
type limitPatch struct {
	Metadata struct {
		UID         types.UID         `json:"uid"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		ActiveDeadlineSeconds int64 `json:"activeDeadlineSeconds"`
	} `json:"spec"`
}

// imposeLimit gives a pod its Team's limit. That comes before the bind, so no pod ever runs without it.
func imposeLimit(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, limit runlimit.Limit) *fwk.Status {
	if limit.Length == 0 {
		return nil
	}
	if ctx.Err() != nil {
		return fwk.AsStatus(context.Cause(ctx))
	}
	var patch limitPatch
	patch.Metadata.UID = pod.UID
	patch.Metadata.Annotations = map[string]string{schedulingv1alpha1.TeamLimitAnnotation: limit.Team}
	patch.Spec.ActiveDeadlineSeconds = int64(limit.Length / time.Second)
	// The request is seen through if the gang gives up meanwhile, so that it does not land after the pod has come back to the queue.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limitTimeout)
	defer cancel()
	raw, err := json.Marshal(patch)
	if err == nil {
		_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, raw, metav1.PatchOptions{})
	}
	if err != nil {
		return fwk.AsStatus(fmt.Errorf("set activeDeadlineSeconds to the limit of Team %s: %w", limit.Team, err))
	}
	return nil
}
