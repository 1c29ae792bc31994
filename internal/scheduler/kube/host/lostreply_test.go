package host

import (
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func TestABindWhoseReplyWasLostCountsAsDone(t *testing.T) {
	namesake := newPod("a", "g", "n")
	namesake.UID = "other"
	for name, test := range map[string]struct {
		reply  error
		stored *corev1.Pod
		done   bool
	}{
		"the stream was cut":     {io.ErrUnexpectedEOF, newPod("a", "g", "n"), true},
		"the server timed out":   {apierrors.NewTimeoutError("late", 0), newPod("a", "g", "n"), true},
		"the bind never arrived": {io.ErrUnexpectedEOF, newPod("a", "g", ""), false},
		"it has another node":    {io.ErrUnexpectedEOF, newPod("a", "g", "m"), false},
		"that is another pod":    {io.ErrUnexpectedEOF, namesake, false},
		"a refusal is believed":  {apierrors.NewTooManyRequests("busy", 1), newPod("a", "g", "n"), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.stored)
			r.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, test.reply })
			status := r.sched.Profiles["lockstep"].RunBindPlugins(r.ctx, framework.NewCycleState(), newPod("a", "g", ""), "n")
			if status.IsSuccess() != test.done {
				t.Errorf("the bind ends in %v, want success to be %t", status, test.done)
			}
		})
	}
}
