package install_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/demand"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

func TestDemandPods(t *testing.T) {
	e := startCluster(t, testcluster.Options{ControllerManager: true})
	e.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}})
	e.Install()
	e.StartReplica(scheduler)
	replica := e.StartReplica(controller)
	e.subtest("side by side", func(e *env) {
		for name, test := range map[string]func(*env){
			"FollowTheGang":                    demandFollowsTheGang,
			"AreLikeThePodToCome":              demandIsLikeThePodToCome,
			"KeepApartAsTheMembersWill":        demandKeepsApart,
			"ShareWhatTheQuotaHasLeft":         demandSharesTheQuota,
			"AreNotMadeForAHugeOrBadGang":      demandOfABadGangDelaysNoOther,
			"AreNotMadeForAGangThatHasEvicted": gangThatHasEvictedHasNoDemand,
			"AreAllThatTheControllerMayMake":   controllerMayMakeNoPodThatRuns,
		} {
			e.subtest(name, func(e *env) { e.Parallel(); test(e) })
		}
	})
	kept := e.addLateGang("kept", 3)
	deleted := e.addLateGang("deleted", 3)
	before := e.awaitDemand(kept, 2)
	e.awaitDemand(deleted, 2)

	e.stopReplica(replica)
	e.Delete(deleted)
	replica = e.StartReplica(controller)
	e.awaitDemand(deleted, 0)
	if after := e.awaitDemand(kept, 2); after[0].UID != before[0].UID || after[1].UID != before[1].UID {
		t.Error("a restart has replaced the demand pods of a gang that still waits")
	}

	e.stopReplica(replica)
	e.Install("--set=demandPods.enabled=false")
	e.awaitDemand(kept, 0)
}

func TestDemandEndsWithTheHoldForMembersThatNeverCome(t *testing.T) {
	e := startCluster(t, testcluster.Options{ControllerManager: true})
	e.Install("--set=pluginArgs.maxHoldSeconds=3")
	e.StartReplica(scheduler)
	e.StartReplica(controller)
	group := e.addLateGang("job", 2)
	e.awaitDemand(group, 1)
	e.AddNode(2)
	e.AwaitBoundMembers("job", 1)
	e.awaitDemand(group, 0)
}

// addLateGang creates a gang whose members have one GPU each, and only the first of them.
func (e *env) addLateGang(name string, size int32, edits ...func(*v1alpha1.Placeholder)) *v1alpha1.PodGroup {
	e.Helper()
	placeholder := &v1alpha1.Placeholder{Resources: corev1.ResourceList{testcluster.GPU: resource.MustParse("1")}, NodeSelector: e.Labels()}
	for _, edit := range edits {
		edit(placeholder)
	}
	group := e.AddPodGroup(name, size, func(pg *v1alpha1.PodGroup) { pg.Spec.Placeholder = placeholder })
	e.AddMember(name, 1)
	return group
}

// awaitDemand waits until a group has so many demand pods, all of which an autoscaler would act on.
func (e *env) awaitDemand(group *v1alpha1.PodGroup, count int) []corev1.Pod {
	e.Helper()
	var pods corev1.PodList
	isPassedOver := func(pod corev1.Pod) bool {
		condition := gang.Condition(&pod, corev1.PodScheduled, corev1.ConditionFalse)
		return condition == nil || condition.Reason != corev1.PodReasonUnschedulable || pod.Spec.NodeName != ""
	}
	e.Eventually(func() error {
		e.Must(e.Cluster.List(e.Context(), &pods, client.InNamespace(home), client.MatchingLabels{demand.GroupLabel: string(group.UID)}))
		if len(pods.Items) != count || slices.ContainsFunc(pods.Items, isPassedOver) {
			return fmt.Errorf("%s has %d demand pods, want %d that are Unschedulable", group.Name, len(pods.Items), count)
		}
		return nil
	})
	return pods.Items
}

func demandFollowsTheGang(e *env) {
	group := e.addLateGang("job", 4)
	e.awaitDemand(group, 3)
	e.Patch(group, `{"spec": {"minMember": 3}}`)
	before := e.awaitDemand(group, 2)
	e.AddNode(3)
	e.AwaitBoundMembers("job", 1)
	e.AwaitBound(e.AddMember("job", 1))
	if after := e.awaitDemand(group, 1); after[0].UID != before[0].UID {
		e.Error("the start of the gang has replaced a demand pod")
	}
	e.AwaitBound(e.AddMember("job", 1))
	e.awaitDemand(group, 0)
}

func demandIsLikeThePodToCome(e *env) {
	group := e.addLateGang("secret", 2, func(p *v1alpha1.Placeholder) {
		p.Labels = map[string]string{"app": "secret"}
		p.NodeSelector = map[string]string{"pool": "none"}
		p.RuntimeClassName = "sandbox"
	})
	e.AwaitReason("secret", v1alpha1.ReasonUnschedulable, "RuntimeClass sandbox does not exist")
	e.awaitDemand(group, 0)
	cpus := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	e.Create(
		&corev1.LimitRange{ObjectMeta: e.Meta("defaults"), Spec: corev1.LimitRangeSpec{
			Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: cpus("2")}},
		}},
		&nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox", Overhead: &nodev1.Overhead{PodFixed: cpus("1")},
			Scheduling: &nodev1.Scheduling{Tolerations: []corev1.Toleration{{Key: "sandbox", Operator: corev1.TolerationOpExists}}},
		},
	)
	var pod corev1.Pod
	e.Eventually(func() error {
		pod = e.awaitDemand(group, 1)[0]
		if requests := gang.Requests(&pod); requests.Cpu().Value() != 3 || gang.Devices(&pod)[testcluster.GPU] != 1 {
			return fmt.Errorf("the demand pod requests %v, want 3 CPUs and a GPU", requests)
		}
		return nil
	})
	if pod.Spec.NodeSelector["pool"] != "none" || pod.Spec.Tolerations[0].Key != "sandbox" {
		e.Errorf("the demand pod selects %v and tolerates %v", pod.Spec.NodeSelector, pod.Spec.Tolerations)
	}
	stored, err := json.Marshal(pod)
	e.Must(err)
	for _, name := range []string{"secret", `"` + e.Namespace + `"`} {
		if strings.Contains(string(stored), name) {
			e.Errorf("the demand pod names %s: %s", name, stored)
		}
	}
}

func demandKeepsApart(e *env) {
	group := e.addLateGang("job", 3, func(p *v1alpha1.Placeholder) {
		p.Containers = []v1alpha1.PlaceholderContainer{{Resources: v1alpha1.Requirements{Limits: p.Resources}, HostPorts: []v1alpha1.HostPort{{Port: 80}}}}
	})
	expect := func(gpus int64) {
		e.Helper()
		e.Eventually(func() error {
			var asked int64
			for _, pod := range e.awaitDemand(group, 3) {
				asked += gang.Devices(&pod)[testcluster.GPU]
				if term := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]; term.TopologyKey != corev1.LabelHostname {
					e.Fatalf("the demand pod keeps apart by %v", term)
				}
			}
			if asked != gpus {
				return fmt.Errorf("the demand pods ask for %d GPUs, want %d", asked, gpus)
			}
			return nil
		})
	}
	expect(3)
	e.AddNodes(3, 1)
	expect(2)
}

func demandSharesTheQuota(e *env) {
	const gpus = corev1.DefaultResourceRequestsPrefix + testcluster.GPU
	limit := &corev1.ResourceQuota{ObjectMeta: e.Meta("gpus"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{gpus: resource.MustParse("6")}}}
	unrelated := &corev1.ResourceQuota{ObjectMeta: e.Meta("urgent"), Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")},
		ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"urgent"}},
		}},
	}}
	for _, quota := range []*corev1.ResourceQuota{limit, unrelated} {
		e.Create(quota)
		e.Await(quota, "a status", func() bool { return len(quota.Status.Used) > 0 })
	}
	// The three members that exist leave three GPUs.
	never := e.addLateGang("a-never", 8)
	first := e.addLateGang("b-first", 3)
	second := e.addLateGang("c-second", 3)
	e.AwaitReason("a-never", v1alpha1.ReasonUnschedulable, "ResourceQuota gpus")
	e.AwaitReason("c-second", v1alpha1.ReasonUnschedulable, "would not fit")
	e.awaitDemand(first, 2)
	e.awaitDemand(second, 0)
	e.awaitDemand(never, 0)

	// The members get the whole quota, though the demand pods exist.
	e.AddMembers("b-first", 2, 1)
	e.awaitDemand(first, 0)
	e.awaitDemand(second, 0)
	e.Patch(limit, `{"spec": {"hard": {"requests.nvidia.com/gpu": "7"}}}`)
	e.awaitDemand(second, 2)
	e.awaitDemand(never, 0)
}

func demandOfABadGangDelaysNoOther(e *env) {
	huge := e.addLateGang("a-huge", gang.MaxMembers)
	invalid := e.addLateGang("b-invalid", 2, func(p *v1alpha1.Placeholder) { p.Resources["gpus"] = resource.MustParse("1") })
	// This takes several passes.
	e.awaitDemand(e.addLateGang("c-good", 121), 120)
	for _, group := range []*v1alpha1.PodGroup{huge, invalid} {
		e.awaitTold(group, demand.ReasonHidden)
		e.awaitDemand(group, 0)
	}
}

func gangThatHasEvictedHasNoDemand(e *env) {
	e.Kubectl("create", "priorityclass", e.Namespace, "--value=10")
	group := e.AddPodGroup("job", 2, func(pg *v1alpha1.PodGroup) {
		pg.Spec.Placeholder = &v1alpha1.Placeholder{Resources: corev1.ResourceList{testcluster.GPU: resource.MustParse("1")}, NodeSelector: e.Labels()}
	})
	e.AddNode(1)
	victim := e.AddPod(1, func(pod *corev1.Pod) { pod.Annotations = map[string]string{kubelet.SlowToStop: "true"} })
	e.AwaitRunning(victim)
	e.AddMember("job", 1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = e.Namespace })
	if pod := e.awaitDemand(group, 1)[0]; gang.Priority(&pod) != 10 {
		e.Errorf("the demand pod has the priority %d, want that of its gang", gang.Priority(&pod))
	}
	e.AddNode(1)
	e.AwaitReason("job", v1alpha1.ReasonReserving, "evicted pod")
	e.awaitDemand(group, 0)
	e.LetStop(victim)
	e.AwaitBoundMembers("job", 1)
	e.awaitDemand(group, 1)
}

func controllerMayMakeNoPodThatRuns(e *env) {
	config := rest.AnonymousClientConfig(e.Cluster.Config)
	config.BearerToken = e.Token(home, controller)
	kube, err := kubernetes.NewForConfig(config)
	e.Must(err)
	var template corev1.PodTemplate
	e.Get(home, demand.TemplateName, &template)
	for name, edit := range map[string]fixture.PodOption{
		"a scheduler": func(pod *corev1.Pod) { pod.Spec.SchedulerName = corev1.DefaultSchedulerName },
		"a node":      func(pod *corev1.Pod) { pod.Spec.NodeName = "any" },
	} {
		pod := fixture.ReleasePod(template.Template)
		pod.Name = "runs"
		edit(pod)
		e.Eventually(func() error {
			_, err := kube.CoreV1().Pods(home).Create(e.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "may create only pods") {
				return fmt.Errorf("a pod with %s was answered with: %w", name, err)
			}
			return nil
		})
	}
}
