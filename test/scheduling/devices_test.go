package scheduling

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// expectRefused requires that a plain pod and a gang which each ask for one unit are tried, and get none.
func (e *env) expectRefused(style deviceStyle) {
	e.Helper()
	plain := e.AddPod(0, style.ask(e, 1))
	group := e.NextName("rival")
	member := e.AddGang(group, 1, 0, style.ask(e, 1))[0]
	// Until its claim has been made, a pod is refused for that.
	const noRoom = "Insufficient|too few free devices|room held"
	e.AwaitEvent("FailedScheduling", noRoom, plain)
	e.AwaitReason(group, scheduling.ReasonUnschedulable, noRoom)
	e.expectUnbound(plain, member)
	e.DeleteAndWait(plain)
	e.DeleteAndWait(member)
}

func TestGangPreemptsForDevicesAndKeepsThem(t *testing.T) {
	inEachStyle(t, func(e *env, style deviceStyle) {
		e.addDeviceNode(style)
		victims := e.AddGang("low", 2, 0, style.ask(e, 1), slowToStop)
		e.AwaitRunning(victims...)
		job := e.AddGang("job", 1, 0, style.ask(e, 2), priority(high))
		e.awaitNominated(job...)

		e.Delete(victims[0], client.GracePeriodSeconds(0))
		e.expectRefused(style)
		e.Delete(victims[1], client.GracePeriodSeconds(0))
		e.AwaitBound(job...)
	})
}

func TestPreemptionForDevicesTakesNoMoreThanItNeeds(t *testing.T) {
	t.Parallel()
	for name, preemptor := range map[string]func(*env, ...fixture.PodOption) *corev1.Pod{
		"gang":      func(e *env, options ...fixture.PodOption) *corev1.Pod { return e.AddGang("job", 1, 0, options...)[0] },
		"plain pod": func(e *env, options ...fixture.PodOption) *corev1.Pod { return e.AddPod(0, options...) },
	} {
		t.Run(name, func(t *testing.T) {
			inEachStyle(t, func(e *env, style deviceStyle) {
				e.addDeviceNode(style)
				e.addDeviceNode(style)
				low := e.AddPods(4, 0, style.ask(e, 1))
				e.AwaitRunning(low...)
				e.AwaitBound(preemptor(e, style.ask(e, 1), priority(high)))
				e.expectSurvivors(3, low...)
			})
		})
	}
}

// delayDeallocation has the API server refuse to empty any claim of the test, until the returned function is called.
// It needs a claim that is allocated, to see the refusal take effect.
func (e *env) delayDeallocation(allocated string) (resume func()) {
	e.Helper()
	meta := metav1.ObjectMeta{Name: e.Namespace}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{resourcev1.GroupName}, APIVersions: []string{"*"}, Resources: []string{"resourceclaims/status"}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "has(object.status) && has(object.status.reservedFor)", Message: "not yet"}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	e.Create(policy, binding)
	e.Eventually(func() error {
		claim := &resourcev1.ResourceClaim{}
		e.Get(e.Namespace, allocated, claim)
		claim.Status = resourcev1.ResourceClaimStatus{}
		if err := cluster.Status().Update(e.Context(), claim, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "not yet") {
			return errors.Join(errors.New("the policy is not in effect"), err)
		}
		return nil
	})
	return func() {
		e.Delete(binding)
		e.Delete(policy)
	}
}

func TestPlainPreemptorStaysNominatedUntilItsVictimsClaimIsEmpty(t *testing.T) {
	e := parallel(t)
	style := deviceStyles["named claim"]
	e.addClass()
	node := e.addDeviceNode(style)
	victim := e.AddPod(0, style.ask(e, 2), slowToStop)
	e.AwaitRunning(victim)
	resume := e.delayDeallocation(victim.Name)

	preemptor := e.AddPod(0, style.ask(e, 2), priority(high))
	e.Await(preemptor, "a nomination", func() bool { return preemptor.Status.NominatedNodeName == node.Name })
	e.Await(victim, "its eviction", func() bool { return victim.DeletionTimestamp != nil })
	e.Delete(victim, client.GracePeriodSeconds(0))
	// While the victim was on the node, the count of its devices was what refused the preemptor.
	e.Await(preemptor, "a refusal by the allocator", func() bool {
		c := gang.Condition(preemptor, corev1.PodScheduled, corev1.ConditionFalse)
		return c != nil && strings.Contains(c.Message, "too few free devices")
	})
	if preemptor.Status.NominatedNodeName != node.Name {
		t.Error("the preemptor has lost its nomination, so any pod could take the devices")
	}
	resume()
	e.awaitBoundOn(node, preemptor)
}

func TestAgeingGangHoldsDevicesAndLendsThem(t *testing.T) {
	inEachStyle(t, func(e *env, style deviceStyle) {
		e.addDeviceNode(style)
		running := e.AddPod(0, style.ask(e, 1), limit(forever))
		e.AwaitRunning(running)
		e.AddPodGroup("job", 1, reserveAfter(0))
		job := e.AddMember("job", 0, style.ask(e, 2))
		e.awaitHolding(1, job)
		e.expectRefused(style)

		borrower := e.AddPod(0, style.ask(e, 1), limit(forever/2))
		e.AwaitRunning(borrower)
		e.SetPhase(corev1.PodSucceeded, running, borrower)
		e.AwaitBound(job)
	})
}

func TestLostMembersDevicesWaitForItsReplacement(t *testing.T) {
	inEachStyle(t, func(e *env, style deviceStyle) {
		e.addDeviceNode(style)
		e.AddPodGroup("job", 2, repairFor(forever))
		job := e.AddMembers("job", 2, 0, style.ask(e, 1))
		e.AwaitRunning(job...)
		e.AwaitPhase("job", scheduling.PhaseRunning)

		e.DeleteAndWait(job[0])
		e.awaitAllocatedClaims(1)
		e.expectRefused(style)
		e.AwaitBound(e.AddMember("job", 0, style.ask(e, 1)))
	})
}

func TestHeldDevicesGoToThoseWhoWaitWhenTheHoldEnds(t *testing.T) {
	e := alone(t)
	style := deviceStyles["shares"]
	e.addClass()
	e.addDeviceNode(style)
	e.AwaitRunning(e.AddPod(0, style.ask(e, 1)))
	group := e.AddPodGroup("job", 1, reserveAfter(0))
	e.awaitHolding(1, e.AddMember("job", 0, style.ask(e, 2)))
	plain := e.AddPod(0, style.ask(e, 1))
	e.AwaitEvent("FailedScheduling", "too few free devices", plain)

	e.Delete(group)
	e.AwaitBound(plain)
}

func (e *env) awaitAllocatedClaims(want int) {
	e.Helper()
	e.Eventually(func() error {
		var claims resourcev1.ResourceClaimList
		e.Must(cluster.List(e.Context(), &claims, client.InNamespace(e.Namespace)))
		allocated := 0
		for _, claim := range claims.Items {
			if claim.Status.Allocation != nil {
				allocated++
			}
		}
		if allocated != want {
			return fmt.Errorf("%d claims are allocated, want %d", allocated, want)
		}
		return nil
	})
}

func TestDevicesAreCountedAndPacked(t *testing.T) {
	e := parallel(t)
	style := deviceStyles["template"]
	e.addClass()
	e.AddNode(0)
	e.addDeviceNode(style)
	e.addDeviceNode(style)
	e.awaitBoundAcross(1, corev1.LabelHostname, e.AddGang("small", 2, 0, style.ask(e, 1))...)

	e.AddGang("job", 2, 0, style.ask(e, 2))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "needs 4 of class "+e.Namespace+", and 2 are free$")
	e.AwaitStatus("job", "its devices", func(s scheduling.PodGroupStatus) bool { return s.Devices == "4 "+string(e.classResource()) })
	e.AddGang("huge", 3, 0, style.ask(e, 2))
	e.AwaitReason("huge", scheduling.ReasonUnschedulable, "would not fit an empty cluster")
}

func TestMembersShareAnUnallocatedClaim(t *testing.T) {
	e := parallel(t)
	e.addClass()
	// The devices that the first member is offered first reach too few nodes.
	for domain, nodes := range map[string]int{"a": 1, "b": 1, "c": 2} {
		e.AddNodes(nodes, 32, in(rack, e.Namespace+domain))
		e.addPool([]resourcev1.ResourceSliceSpec{{Devices: []resourcev1.Device{{Name: "fabric"}}}}, func(spec *resourcev1.ResourceSliceSpec) {
			spec.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: rack, Operator: corev1.NodeSelectorOpIn, Values: []string{e.Namespace + domain}}},
			}}}
		})
	}
	claim := &resourcev1.ResourceClaim{ObjectMeta: e.Meta("fabric"), Spec: e.claimFor(resourcev1.ExactDeviceRequest{})}
	e.Create(claim)
	job := e.AddGang("job", 64, 1, usingClaim(claim.Name))
	e.awaitBoundIn(rack, e.Namespace+"c", job...)
	if e.Refresh(claim); len(claim.Status.ReservedFor) != len(job) {
		t.Errorf("the claim is reserved for %d pods", len(claim.Status.ReservedFor))
	}
	if failures := e.ListEvents(corev1.PodReasonSchedulerError); len(failures) > 0 {
		t.Errorf("an attempt has failed: %s", failures[0].Message)
	}
}

func TestGangWaitsWholeForEntriesOfASharedClaim(t *testing.T) {
	e := parallel(t)
	e.addClass()
	e.AddNode(0)
	claim := &resourcev1.ResourceClaim{ObjectMeta: e.Meta("fabric"), Spec: e.claimFor(resourcev1.ExactDeviceRequest{})}
	e.Create(claim)
	e.EditStatus(claim, func() {
		claim.Status.Allocation = &resourcev1.AllocationResult{AllocationTimestamp: new(metav1.Now())}
		claim.Status.ReservedFor = nil
		for i := range resourcev1.ResourceClaimReservedForMaxSize - 2 {
			claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{
				APIGroup: "example.com", Resource: "others", Name: fmt.Sprint("other-", i), UID: types.UID(fmt.Sprint("other-", i)),
			})
		}
	})
	job := e.AddGang("job", 4, 0, usingClaim(claim.Name))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "2 of 4 members fit.*fabric cannot be reserved for more than 256 pods")
	e.expectUnbound(job...)

	e.EditStatus(claim, func() { claim.Status.ReservedFor = claim.Status.ReservedFor[2:] })
	e.AwaitBound(job...)
}

func TestGangWithDevicesIsFinishedAfterACrash(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"template", "extended resource"} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			style := deviceStyles[name]
			e.addClass()
			e.startOwnScheduler()
			e.addDeviceNode(style)
			stalled := e.stall(e.bindsOf("job-1"), testcluster.ErrInjected)
			job := e.AddGang("job", 2, 0, style.ask(e, 1))
			e.AwaitBound(job[0])
			e.AwaitHits(stalled, 1)
			e.scheduler.Kill()
			stalled.Lift()
			rival := e.AddPod(0, style.ask(e, 1))

			e.startOwnScheduler()
			e.AwaitBound(job...)
			e.expectUnbound(rival)
			e.awaitAllocatedClaims(2)
		})
	}
}

// strandDevices leaves a gang that has its devices, is not bound and no longer fits, and no scheduler.
func (e *env) strandDevices() []*corev1.Pod {
	e.Helper()
	style := deviceStyles["template"]
	e.addClass()
	e.startOwnScheduler()
	nodes := []*corev1.Node{e.addDeviceNode(style), e.addDeviceNode(style)}
	stalled := e.stall(e.bindsOf("job-0", "job-1"), testcluster.ErrInjected)
	job := e.AddGang("job", 2, 0, style.ask(e, 2))
	e.AwaitHits(stalled, 2)
	e.scheduler.Kill()
	stalled.Lift()
	e.Edit(nodes[1], func() { cordoned(nodes[1]) })
	return job
}

func TestGangThatNoLongerFitsAfterACrashGivesItsDevicesBack(t *testing.T) {
	e := parallel(t)
	job := e.strandDevices()
	e.startOwnScheduler()
	e.awaitAllocatedClaims(0)
	e.expectUnbound(job...)
}

func TestGangThatIsIncompleteAfterACrashGivesItsDevicesBack(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*env, []*corev1.Pod){
		"member": func(e *env, job []*corev1.Pod) { e.DeleteAndWait(job[1]) },
		"PodGroup": func(e *env, _ []*corev1.Pod) {
			e.Delete(&scheduling.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: "job"}})
		},
	} {
		t.Run("without its "+name, func(t *testing.T) {
			e := parallel(t)
			remove(e, e.strandDevices())
			e.startOwnScheduler()
			e.awaitAllocatedClaims(0)
		})
	}
}

// allocationsOf chooses the writes to the status of a pod's claims, which are named after it.
func (e *env) allocationsOf(pod string) testcluster.RequestFilter {
	return func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Resource == "resourceclaims" && r.Subresource == "status" && strings.HasPrefix(r.Name, pod+"-")
	}
}

func TestPreemptorKeepsItsRoomOverARefusedClaimWrite(t *testing.T) {
	e := parallel(t)
	style := deviceStyles["template"]
	e.addClass()
	e.addDeviceNode(style)
	e.AwaitRunning(e.AddGang("victim", 2, 0, style.ask(e, 1))...)
	next := e.AddGang("next", 2, 0, style.ask(e, 1))
	e.awaitUnschedulable(next...)
	refused := e.refuse(e.allocationsOf("job-1"))
	job := e.AddGang("job", 2, 0, style.ask(e, 1), priority(high))
	e.AwaitHits(refused, 3)
	refused.Lift()
	e.AwaitBound(job...)
	e.expectUnbound(next...)
}

func TestPodThatGoesWhileItsClaimIsWrittenFreesItsDevices(t *testing.T) {
	for kind, addPod := range map[string]func(*env, fixture.PodOption) *corev1.Pod{
		"member":    func(e *env, ask fixture.PodOption) *corev1.Pod { return e.AddGang("job", 1, 0, ask)[0] },
		"plain pod": func(e *env, ask fixture.PodOption) *corev1.Pod { return e.AddPod(0, ask) },
		"surplus member": func(e *env, ask fixture.PodOption) *corev1.Pod {
			e.AwaitBound(e.AddGang("job", 1, 0)...)
			return e.AddMember("job", 0, ask)
		},
	} {
		for _, styleName := range []string{"template", "extended resource"} {
			t.Run(kind+" with "+styleName, func(t *testing.T) {
				e := parallel(t)
				style := deviceStyles[styleName]
				e.addClass()
				e.addDeviceNode(style)
				var stalledOne atomic.Bool
				stalled := e.stall(func(r testcluster.Request) bool {
					allocates := r.Namespace == e.Namespace && r.Resource == "resourceclaims" && r.Subresource == "status"
					return allocates && !stalledOne.Swap(true)
				}, nil)
				pod := addPod(e, style.ask(e, 2))
				e.AwaitHits(stalled, 1)
				e.DeleteAndWait(pod)
				e.AwaitBound(e.AddGang("next", 1, 0, style.ask(e, 2))...)
			})
		}
	}
}

func TestReleaseThatKeepsFailingIsNotTriedEverySecond(t *testing.T) {
	e := alone(t)
	e.strandDevices()
	refused := e.refuse(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Resource == "resourceclaims" && r.Subresource == "status"
	})
	e.startOwnScheduler()
	e.AwaitHits(refused, 2)
	e.Eventually(func() error {
		before := refused.Hits()
		time.Sleep(quietPeriod)
		if tries := refused.Hits() - before; tries > 0 {
			return fmt.Errorf("%d more releases were tried", tries)
		}
		return nil
	})
	refused.Lift()
	e.awaitAllocatedClaims(0)
}

func TestBadDeviceRequestIsNamedAndDelaysNobody(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct {
		ask             func(*env) fixture.PodOption
		reason, message string
	}{
		"no template": {func(*env) fixture.PodOption { return usingTemplate("typo") }, scheduling.ReasonUnschedulable, "ResourceClaimTemplate typo"},
		"no claim":    {func(*env) fixture.PodOption { return usingClaim("typo") }, scheduling.ReasonUnschedulable, "ResourceClaim.*typo"},
		"no class": {func(e *env) fixture.PodOption {
			claim := &resourcev1.ResourceClaim{ObjectMeta: e.Meta("claim"), Spec: e.claimFor(resourcev1.ExactDeviceRequest{})}
			claim.Spec.Devices.Requests[0].Exactly.DeviceClassName = "typo"
			e.Create(claim)
			return usingClaim(claim.Name)
		}, scheduling.ReasonUnschedulable, "device class typo does not exist"},
		// The API server refuses a selector that does not compile. This one fails on the device.
		"bad selector": {func(e *env) fixture.PodOption {
			return e.fromTemplate(resourcev1.ExactDeviceRequest{Selectors: selecting(fmt.Sprintf("device.attributes[%q].typo == 1", e.Driver()))})
		}, corev1.PodReasonSchedulerError, "selector #0.*no such key: typo"},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			style := deviceStyles["template"]
			e.addClass()
			e.addDeviceNode(style)
			e.AddPodGroup("bad", 1, reserveAfter(0))
			e.AddMember("bad", 0, bad.ask(e), priority(high))
			e.awaitDiagnosis("bad", bad.reason, "(?i)"+bad.message)
			e.AwaitBound(e.AddGang("good", 2, 0, style.ask(e, 1))...)
		})
	}
}

func TestMinResourcesWaitsForDevicesAndHoldsThem(t *testing.T) {
	e := alone(t)
	style := deviceStyles["template"]
	e.addClass()
	e.addDeviceNode(style)
	e.AddPodGroup("job", 1, func(group *scheduling.PodGroup) {
		group.Spec.MinResources = corev1.ResourceList{e.classResource(): resource.MustParse("4")}
		group.Spec.ScheduleTimeoutSeconds = new(int32(forever))
	})
	driver := e.AddMember("job", 0, style.ask(e, 1))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "minResources needs 4 .*, and 2 is free")

	e.addDeviceNode(style)
	e.AwaitBound(driver)
	e.expectRefused(style)
	e.awaitMetric("lockstep_held_idle_devices", string(e.classResource()), 3)
	e.AwaitBound(e.AddMembers("job", 3, 0, style.ask(e, 1))...)
}
