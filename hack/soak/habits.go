package main

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// habit is what a job says about its end, and how true that is.
type habit string

const (
	silent  habit = "jobs that say nothing of their end"
	honest  habit = "jobs that keep their expectedRunSeconds"
	late    habit = "jobs that break their expectedRunSeconds"
	cheat   habit = "jobs that promise one second, run long and retry"
	limited habit = "jobs with activeDeadlineSeconds"
	service habit = "services"
)

// randomHabit gives most jobs an end, because a holder lends on a promise only if all the pods in its way have one.
func randomHabit(r *rand.Rand, plain bool) habit {
	if plain {
		return pick(r, silent, service, limited, limited, limited, limited, limited, limited)
	}
	return pick(r, silent, honest, honest, honest, honest, honest, late, late, cheat, cheat, limited, limited, limited)
}

// adopt gives the habit to a job that has all its objects.
func (j *job) adopt(r *rand.Rand, h habit) {
	j.habit, j.runFor = h, time.Duration(1000+r.IntN(4000))*time.Millisecond
	// A generous promise leaves others time to borrow.
	enough := int32(j.runFor.Seconds()) + pick[int32](r, 3, 20, 20)
	switch h {
	case silent:
	case honest:
		j.promise(enough)
	case late:
		j.promise(pick[int32](r, 2, 4))
		j.runFor += 6 * time.Second
	case cheat:
		j.promise(1)
		j.runFor, j.replaces = 10*time.Second, true
	case limited:
		for _, pod := range j.pods() {
			pod.Spec.ActiveDeadlineSeconds = new(int64(enough))
		}
	case service:
		j.runFor, j.replaces = 30*time.Second, true
		pick(r, makeService, makeBareService)(j.pods()[0])
	}
}

func makeService(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: pod.Name, UID: types.UID(pod.Name), Controller: new(true)}}
}

func makeBareService(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }

// promise sets expectedRunSeconds on the group that has the job's name.
func (j *job) promise(seconds int32) {
	for _, object := range j.groups() {
		switch group := object.(type) {
		case *lockstepv1alpha1.GangGroup:
			group.Spec.ExpectedRunSeconds = &seconds
		case *schedulingv1alpha1.PodGroup:
			if group.Name == j.name {
				group.Spec.ExpectedRunSeconds = &seconds
			}
		}
	}
}

func (j *job) pods() (pods []*corev1.Pod) {
	for _, object := range j.objects {
		if pod, ok := object.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

// pastDeadline is true of a pod that a real kubelet would fail now.
func pastDeadline(pod *corev1.Pod) bool {
	return active(pod) && limit(pod) > 0 && pod.Status.StartTime != nil && time.Since(pod.Status.StartTime.Time) > limit(pod)
}
