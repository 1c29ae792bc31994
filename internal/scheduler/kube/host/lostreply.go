package host

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// readBackTimeout bounds the read that follows a failed bind. The pod keeps its room meanwhile.
const readBackTimeout = 5 * time.Second

// boundAfterAll reports whether a bind that ended in bindErr has happened, and only its reply was lost. kube-scheduler would
// take the room for free until its informer shows the pod, and could give it to another. A hold does not stop a higher priority.
func boundAfterAll(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, node string, bindErr error) bool {
	if refusal, ok := errors.AsType[*apierrors.StatusError](bindErr); ok && refusal.Status().Code < http.StatusInternalServerError {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	stored, err := client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	return err == nil && stored.UID == pod.UID && stored.Spec.NodeName == node
}
