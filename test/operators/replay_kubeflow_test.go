package operators_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{testcluster.GPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// overwrite is a reconcile of training-operator or MPI Operator: read the PodGroup, replace its spec, update.
func (e *replay) overwrite(spec community.PodGroupSpec) {
	e.Helper()
	e.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var podGroup community.PodGroup
		e.Must(communityClient.Get(e.Context(), e.groupKey(), &podGroup))
		podGroup.Spec = spec
		return communityClient.Update(e.Context(), &podGroup)
	}))
}

func TestTrainingOperatorOverwritesButATemplateSetsPolicy(t *testing.T) {
	e := newReplay(t, 1)
	policy := e.applyRecipe("Setting a policy on an operator's PodGroup", "gather")
	spec := community.PodGroupSpec{MinMember: 2, MinResources: gpus(2)}
	e.Must(communityClient.Create(t.Context(), e.podGroup(spec)))
	for _, name := range []string{"master", "worker"} {
		member := e.member(name)
		member.Labels[lockstepv1alpha1.GangLabel] = policy.GetName()
		e.Create(member)
		e.overwrite(spec)
	}
	e.AwaitStatus(group, "two members and the template's mode", func(status v1alpha1.PodGroupStatus) bool {
		return status.Members == 2 && status.Mode == v1alpha1.ModeNonStrict
	})
	e.AddNode(1)
	e.overwrite(spec)
	e.awaitPhase(v1alpha1.PhaseRunning, 2)

	// The operator reconciles on every change to its PodGroup, so an update that changed anything would loop for ever.
	e.Eventually(func() error {
		var podGroup community.PodGroup
		e.Must(communityClient.Get(t.Context(), e.groupKey(), &podGroup))
		read := podGroup.ResourceVersion
		if err := communityClient.Update(t.Context(), &podGroup); err != nil || podGroup.ResourceVersion != read {
			return errors.Join(err, errors.New("writing back what was read changes the PodGroup"))
		}
		return nil
	})
}

func TestTrainingOperatorResumesWhileOldPodsStop(t *testing.T) {
	e := newReplay(t, 3)
	spec := community.PodGroupSpec{MinMember: 2}
	e.Must(communityClient.Create(t.Context(), e.podGroup(spec)))
	old := []*corev1.Pod{e.member("old-0"), e.member("old-1")}
	for _, pod := range old {
		pod.Annotations = map[string]string{kubelet.SlowToStop: ""}
		e.Create(pod)
	}
	e.awaitPhase(v1alpha1.PhaseRunning, 2)

	e.DeleteAll(&corev1.Pod{})
	e.Must(communityClient.Delete(t.Context(), e.podGroup(spec)))
	e.Must(communityClient.Create(t.Context(), e.podGroup(spec)))
	// One node is free, and the old pods must not make up the minimum.
	e.Create(e.member("new-0"))
	e.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 1)
	e.Create(e.member("new-1"))
	e.awaitWaiting(v1alpha1.ReasonUnschedulable, 2)

	e.LetStop(old...)
	e.awaitPhase(v1alpha1.PhaseRunning, 2)
}

// training-operator lists a job's pods by two labels, and judges each that it finds: a master that exits with 0 completes the job.
func TestEvictedPodsOfAPyTorchJobAreHiddenFromItsOperator(t *testing.T) {
	e := newReplay(t, 2)
	e.Must(cluster.InstallCRDs("testdata/pytorchjobs.yaml"))
	e.own("kubeflow.org/v1", "PyTorchJob", `spec: {pytorchReplicaSpecs: {Master: {}, Worker: {}}}`)
	ofOperator := client.MatchingLabels{"training.kubeflow.org/operator-name": "pytorchjob-controller", "training.kubeflow.org/job-name": group}
	var pods []*corev1.Pod
	for _, role := range []string{"master", "worker"} {
		pod := e.member(role)
		pod.Labels = labels.Merge(labels.Set(ofOperator), labels.Set{lockstepv1alpha1.GangLabel: "auto", "training.kubeflow.org/replica-type": role})
		pod.Annotations = map[string]string{kubelet.SlowToStop: ""}
		e.Create(pod)
		pods = append(pods, pod)
	}
	e.AwaitRunning(pods...)

	e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.AwaitPods(pods, "terminating", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if found := e.ListPods(ofOperator); len(found) > 0 {
		t.Errorf("the operator would judge %s", found[0].Name)
	}
	e.awaitEventOn(e.owner.UID, "Preempted")
}

// Taken literally, a timeout of zero would let go of each slot as soon as it was held.
func TestMPIOperatorZeroTimeoutStillGathers(t *testing.T) {
	e := newReplay(t, 1)
	occupant := testcluster.Pod("default", e.Namespace, 1)
	occupant.Spec.NodeName = e.AddNode(1).Name
	e.Create(occupant)
	policy := testcluster.GangGroup(e.Namespace, group, group)
	policy.Spec.Mode = v1alpha1.ModeNonStrict
	e.Create(policy)
	e.Must(communityClient.Create(t.Context(), e.podGroup(community.PodGroupSpec{MinMember: 2, ScheduleTimeoutSeconds: new(int32(0))})))
	e.Create(e.member("worker-0"), e.member("worker-1"))
	e.AwaitReason(group, v1alpha1.ReasonReserving, "^holding room for 1 member")
	rival := e.member("rival")
	rival.Labels = nil
	e.Create(rival)
	e.awaitWaiting("FailedScheduling", 1)

	e.Delete(occupant)
	e.awaitPhase(v1alpha1.PhaseRunning, 2)
}
