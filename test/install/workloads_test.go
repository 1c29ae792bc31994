package install_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// addJob creates a Job whose two pods have one GPU each and name the GangTemplate "training".
func (e *env) addJob() *batchv1.Job {
	e.Helper()
	job := &batchv1.Job{ObjectMeta: e.Meta("job"), Spec: batchv1.JobSpec{Parallelism: new(int32(2))}}
	job.Spec.Template.Labels = map[string]string{lockstep.GangLabel: "training"}
	job.Spec.Template.Spec = e.NewPod("", "", 1).Spec
	e.Create(job)
	return job
}

func (e *env) addTemplate(policy v1alpha1.Policy) {
	e.Helper()
	// Its CRD may have been installed a moment ago.
	e.Eventually(func() error {
		return e.Cluster.Create(e.Context(), &lockstep.GangTemplate{ObjectMeta: e.Meta("training"), Spec: lockstep.GangTemplateSpec{Policy: policy}})
	})
}

// awaitMadeGroups waits until the namespace's PodGroups are running with exactly these minimums.
func (e *env) awaitMadeGroups(minimums ...int32) {
	e.Helper()
	e.Eventually(func() error {
		var groups v1alpha1.PodGroupList
		e.Must(e.Cluster.List(e.Context(), &groups, client.InNamespace(e.Namespace)))
		if !slices.EqualFunc(groups.Items, minimums, func(group v1alpha1.PodGroup, minimum int32) bool {
			return group.Spec.MinMember == minimum && group.Status.Running == minimum
		}) {
			return fmt.Errorf("want running PodGroups with the minimums %v, got %v", minimums, groups.Items)
		}
		return nil
	})
}

func (e *env) awaitTold(object client.Object, reason string) {
	e.Helper()
	e.Eventually(func() error {
		if !slices.ContainsFunc(e.ListEvents(reason), func(event corev1.Event) bool { return event.InvolvedObject.UID == object.GetUID() }) {
			return fmt.Errorf("%s has no Event %s", object.GetName(), reason)
		}
		return nil
	})
}

// labelledJobFollowsItsTemplate has the controller create, change and stop a PodGroup.
func labelledJobFollowsItsTemplate(e *env) {
	e.AddNode(3)
	job := e.addJob()
	e.awaitTold(job, v1alpha1.ReasonWaitingForTemplate)
	e.ExpectNoNode(e.ListPods()...)
	e.addTemplate(v1alpha1.Policy{})
	e.awaitMadeGroups(2)
	e.Patch(job, `{"spec": {"parallelism": 3}}`)
	e.awaitMadeGroups(3)
	e.Patch(job, `{"spec": {"suspend": true}}`)
	e.AwaitStopped(job.Name, v1alpha1.PhaseSuspended, "")
	e.Delete(job, client.PropagationPolicy(metav1.DeletePropagationBackground))
	e.awaitMadeGroups()
}

// brokenJobIsDeleted has the controller read the Job and the template afresh, which it does only before it deletes pods.
func brokenJobIsDeleted(e *env) {
	node := e.AddNode(2)
	e.addTemplate(v1alpha1.Policy{MemberLossPolicy: v1alpha1.MemberLossDeleteGroup, RepairSeconds: new(int32(1))})
	e.addJob()
	e.awaitMadeGroups(2)
	pods := e.ListPods()
	e.Patch(node, `{"spec": {"unschedulable": true}}`)
	e.Delete(pods[0])
	e.AwaitEvent(v1alpha1.ReasonGroupDeleted, "", pods[1])
}

func inNativeGroup(pod *corev1.Pod) {
	pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("native")}
}

func nativePodGroupIsAGang(e *env) {
	e.AddNode(2)
	group := &schedulingv1beta1.PodGroup{ObjectMeta: e.Meta("native")}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: 2}
	e.Create(group)
	e.awaitWaiting(v1alpha1.ReasonWaitingForMembers, e.AddPod(1, inNativeGroup))
	e.AddPod(1, inNativeGroup)
	e.awaitMadeGroups(2)
	e.Await(group, "the condition that it is scheduled", func() bool {
		return meta.IsStatusConditionTrue(group.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled)
	})
}

// Most kinds of workload need an operator, so their rights are compared with the controller's list of kinds.
func TestControllerMayReadEveryKindOfWorkloadAndNothingElse(t *testing.T) {
	want := map[string][]string{
		"pods":                                    {"get", "list", "watch", "delete"},
		"pods/status":                             {"patch"},
		"nodes":                                   {"list", "watch"},
		"priorityclasses.scheduling.k8s.io":       {"list", "watch"},
		"resourcequotas":                          {"list", "watch"},
		"resourceclaims.resource.k8s.io":          {"list", "watch"},
		"deviceclasses.resource.k8s.io":           {"list", "watch"},
		"events.events.k8s.io":                    {"create"},
		"podgroups.scheduling.x-k8s.io":           {"get", "list", "watch", "create", "patch", "delete"},
		"podgroups/status.scheduling.x-k8s.io":    {"update"},
		"podgroups/status.scheduling.k8s.io":      {"patch"},
		"ganggroups.lockstep-scheduler.io":        {"get", "list", "watch", "create", "patch", "delete"},
		"ganggroups/status.lockstep-scheduler.io": {"update"},
		"gangtemplates.lockstep-scheduler.io":     {"list", "watch"},
	}
	for _, kind := range workload.Kinds() {
		verbs := []string{"get", "list", "watch"}
		// These own no groups, so they are never read afresh.
		if slices.Contains([]string{"CronJob", "TrainJob"}, kind.API().Kind) {
			verbs = verbs[1:]
		}
		// These are suspended and resumed.
		if slices.Contains([]string{"Job", "MPIJob"}, kind.API().Kind) {
			verbs = append(verbs, "patch")
		}
		want[kind.API().Resource.GroupResource().String()] = verbs
	}
	got := map[string][]string{}
	for _, rule := range find[rbacv1.ClusterRole](t, render(t, ""), "ClusterRole/"+controller).Rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				name := schema.GroupResource{Group: group, Resource: resource}.String()
				got[name] = append(got[name], rule.Verbs...)
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
