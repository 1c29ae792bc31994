package demand

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// record is a gang, and what has been worked out about it.
type record struct {
	*Gang
	*memo
}

// memo outlasts the changes of a gang. Only the worker that has the gang's tenant uses it.
type memo struct {
	// samples are the pods that have been read.
	samples map[types.UID]*corev1.Pod
	// request was made for that version of the gang.
	request *request
	madeFor *Gang
	// retryAt is when a gang is tried again whose demand pod the API server has refused.
	retryAt time.Time
	// warning is the last that the gang was given.
	warning string
}

func (r record) updated(g *Gang) record {
	if r.memo == nil {
		r.memo = &memo{}
	}
	r.Gang = g
	return r
}

// updateRequest reads the samples that are new. If that fails, the last request stands.
func (r record) updateRequest(ctx context.Context, kube kubernetes.Interface) error {
	if r.madeFor == r.Gang {
		return nil
	}
	samples := map[types.UID]*corev1.Pod{}
	for _, group := range r.Groups {
		if group.Sample.UID == "" {
			continue
		}
		pod := r.samples[group.Sample.UID]
		if pod == nil {
			var err error
			pod, err = kube.CoreV1().Pods(group.Namespace).Get(ctx, group.Sample.Name, metav1.GetOptions{})
			if err != nil {
				return fmt.Errorf("read a member of %s: %w", group.Ref, err)
			}
			pod.ManagedFields = nil
		}
		samples[group.Sample.UID] = pod
	}
	r.samples = samples
	r.request = newRequest(r.Gang, samples)
	r.madeFor = r.Gang
	return nil
}
