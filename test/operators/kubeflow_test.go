package operators_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{testcluster.GPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// overwrite is a reconcile of training-operator or MPI Operator: read the PodGroup, replace its spec, update.
func (r *replay) overwrite(spec community.PodGroupSpec) {
	r.Helper()
	r.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var podGroup community.PodGroup
		r.must(operator.Get(r.Context(), r.groupKey(), &podGroup))
		podGroup.Spec = spec
		return operator.Update(r.Context(), &podGroup)
	}))
}

// apply is a reconcile of Trainer.
func (r *replay) apply(minMember int) {
	r.Helper()
	patch := fmt.Appendf(nil, `{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %s},
		spec: {minMember: %d, minResources: {nvidia.com/gpu: %[2]d}, scheduleTimeoutSeconds: 60}}`, group, minMember)
	r.must(operator.Patch(r.Context(), r.podGroup(community.PodGroupSpec{}), client.RawPatch("application/apply-patch+yaml", patch),
		client.FieldOwner("trainer"), client.ForceOwnership))
}

func TestTrainerCreatesPodsBeforeThePodGroup(t *testing.T) {
	r := newReplay(t, 2)
	r.create(r.job("node", 2))
	r.awaitWaiting("PodGroupNotFound", 2)
	r.apply(2)
	r.awaitPhase(v1alpha1.PhaseRunning, 2)
}

func TestTrainerReusesThePodGroup(t *testing.T) {
	r := newReplay(t, 3)
	r.apply(3)
	r.awaitIncomplete("")
	// The job is resized while it is suspended.
	r.apply(2)
	r.create(r.member("first-0"), r.member("first-1"))
	r.awaitPhase(v1alpha1.PhaseRunning, 2)

	r.end(corev1.PodFailed, r.pods()...)
	r.awaitPhase(v1alpha1.PhaseFailed, 0)
	r.deletePods()
	r.create(r.member("second-0"))
	r.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 1)
	r.create(r.member("second-1"))
	r.awaitPhase(v1alpha1.PhaseRunning, 2)
}

func TestTrainerWithoutSchedulerNameIsCalledOut(t *testing.T) {
	r := newReplay(t, 0)
	r.apply(2)
	job := r.job("node", 2)
	job.Spec.Template.Spec.SchedulerName = ""
	r.create(job)
	r.awaitIncomplete("another scheduler")
}

func TestTrainingOperatorOverwritesButAGangGroupSetsPolicy(t *testing.T) {
	r := newReplay(t, 1)
	var policy lockstepv1alpha1.GangGroup
	r.recipe("Setting a policy on an operator's PodGroup", &policy)
	r.create(&policy)
	spec := community.PodGroupSpec{MinMember: 2, MinResources: gpus(2)}
	r.must(operator.Create(t.Context(), r.podGroup(spec)))
	for _, name := range []string{"master", "worker"} {
		r.create(r.member(name))
		r.overwrite(spec)
	}
	r.awaitStatus("two members and the GangGroup's mode", func(status v1alpha1.PodGroupStatus) bool {
		return status.Members == 2 && status.Mode == v1alpha1.ModeNonStrict
	})
	r.addNode()
	r.overwrite(spec)
	r.awaitPhase(v1alpha1.PhaseRunning, 2)

	// The operator reconciles on every change to its PodGroup, so an update that changed anything would loop for ever.
	r.eventually(func() error {
		var podGroup community.PodGroup
		r.must(operator.Get(t.Context(), r.groupKey(), &podGroup))
		read := podGroup.ResourceVersion
		if err := operator.Update(t.Context(), &podGroup); err != nil || podGroup.ResourceVersion != read {
			return errors.Join(err, errors.New("writing back what was read changes the PodGroup"))
		}
		return nil
	})
}

func TestTrainingOperatorResumesWhileOldPodsStop(t *testing.T) {
	r := newReplay(t, 3)
	spec := community.PodGroupSpec{MinMember: 2}
	r.must(operator.Create(t.Context(), r.podGroup(spec)))
	old := []*corev1.Pod{r.member("old-0"), r.member("old-1")}
	for _, pod := range old {
		pod.Annotations = map[string]string{testcluster.SlowToStop: ""}
		r.create(pod)
	}
	r.awaitPhase(v1alpha1.PhaseRunning, 2)

	r.deletePods()
	r.must(operator.Delete(t.Context(), r.podGroup(spec)))
	r.must(operator.Create(t.Context(), r.podGroup(spec)))
	// One node is free, and the old pods must not make up the minimum.
	r.create(r.member("new-0"))
	r.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 1)
	r.create(r.member("new-1"))
	r.awaitWaiting(v1alpha1.ReasonUnschedulable, 2)

	for _, pod := range old {
		r.patch(pod, `{"metadata": {"annotations": null}}`)
	}
	r.awaitPhase(v1alpha1.PhaseRunning, 2)
}

func TestMPIOperatorLaunchesLateAndSuspends(t *testing.T) {
	r := newReplay(t, 2)
	spec := community.PodGroupSpec{MinMember: 3, MinResources: gpus(2), ScheduleTimeoutSeconds: new(int32(0))}
	launcher := r.job("launcher", 1)
	launcher.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	launcher.Spec.Suspend = new(true)
	r.create(launcher)
	for run := range 2 {
		workers := []client.Object{r.member(fmt.Sprint("worker-0-", run)), r.member(fmt.Sprint("worker-1-", run))}
		r.must(operator.Create(t.Context(), r.podGroup(spec)))
		r.create(workers...)
		r.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 2)
		r.patch(launcher, `{"spec": {"suspend": false}}`)
		r.awaitPhase(v1alpha1.PhaseRunning, 3)

		r.patch(launcher, `{"spec": {"suspend": true}}`)
		for _, worker := range workers {
			r.must(cluster.Delete(t.Context(), worker))
		}
		r.must(operator.Delete(t.Context(), r.podGroup(spec)))
		r.eventually(func() error {
			if left := len(r.pods()); left > 0 {
				return fmt.Errorf("%d pods are left", left)
			}
			return nil
		})
	}
}

// Taken literally, a timeout of zero would let go of each slot as soon as it was held.
func TestMPIOperatorZeroTimeoutStillGathers(t *testing.T) {
	r := newReplay(t, 2)
	occupant := testcluster.Pod("default", r.namespace, 1)
	occupant.Spec.NodeName = r.namespace + "-1"
	r.create(occupant)
	policy := testcluster.GangGroup(r.namespace, group, group)
	policy.Spec.Mode = v1alpha1.ModeNonStrict
	r.create(policy)
	r.must(operator.Create(t.Context(), r.podGroup(community.PodGroupSpec{MinMember: 2, ScheduleTimeoutSeconds: new(int32(0))})))
	r.create(r.member("worker-0"), r.member("worker-1"))
	r.eventually(func() error {
		if !slices.ContainsFunc(r.pods(), func(pod corev1.Pod) bool { return pod.Status.NominatedNodeName != "" }) {
			return errors.New("no member holds the free node")
		}
		return nil
	})
	rival := r.member("rival")
	rival.Labels = nil
	r.create(rival)
	r.awaitWaiting("FailedScheduling", 1)

	r.must(cluster.Delete(t.Context(), occupant))
	r.awaitPhase(v1alpha1.PhaseRunning, 2)
}
