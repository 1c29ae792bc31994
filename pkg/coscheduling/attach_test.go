package coscheduling

// These tests pin what the engine assumes about the scheduler. Look here first after an upgrade.

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// requests lists the writes so far, as in "create pods/binding".
func (r *rig) requests() (writes []string) {
	for _, action := range r.client.Actions() {
		if verb := action.GetVerb(); verb != "list" && verb != "watch" && verb != "get" {
			writes = append(writes, strings.TrimSuffix(verb+" "+action.GetResource().Resource+"/"+action.GetSubresource(), "/"))
		}
	}
	slices.Sort(writes)
	return writes
}

func (r *rig) cycles(n int) {
	for range n {
		r.sched.ScheduleOne(r.ctx)
	}
}

func (r *rig) cachedPods() int {
	n, err := r.sched.Cache.PodCount()
	must(r.t, err)
	return n
}

func (r *rig) held() (n int) {
	r.read(func(s *gang.State) {
		for _, holds := range s.Ledger() {
			n += len(holds)
		}
	})
	return n
}

func (r *rig) update(p *corev1.Pod) {
	p.ResourceVersion += "0"
	_, err := r.client.CoreV1().Pods(p.Namespace).Update(r.ctx, p, metav1.UpdateOptions{})
	must(r.t, err)
}

var ofThree = schedulingv1alpha1.PodGroupSpec{MinMember: 3}

func TestMembersWaitInPermitAndCostTwoWritesEach(t *testing.T) {
	r := newRig(t, ofThree, append(members(3), node("n", 3))...)
	if pending, _ := r.queue.PendingPods(); len(pending) > 0 {
		t.Errorf("%d members are in the scheduler's queue", len(pending))
	}
	r.cycles(3)
	if r.cachedPods() != 3 || len(r.requests()) > 0 {
		t.Fatalf("before the release %d members are assumed, with the writes %q; want 3 and none", r.cachedPods(), r.requests())
	}
	r.advance()
	eventually(t, "all was written", func() bool { return len(r.requests()) >= 6 && r.outbox.backlog() == 0 })
	if want := append(slices.Repeat([]string{"create events"}, 3), slices.Repeat([]string{"create pods/binding"}, 3)...); !slices.Equal(r.requests(), want) {
		t.Errorf("the writes are %q, want %q", r.requests(), want)
	}
}

func TestAChangeDuringTheCommitBindsNobody(t *testing.T) {
	for name, tc := range map[string]struct {
		after  int
		change func(r *rig)
	}{
		"the node goes before the last member": {2, func(r *rig) { must(r.t, r.sched.Cache.RemoveNode(r.logger, node("n", 3))) }},
		"the node is cordoned after it": {3, func(r *rig) {
			must(r.t, r.informers.Core().V1().Nodes().Informer().GetStore().Update(node("n", 3, cordoned)))
		}},
		"a member that waits in Permit is deleted": {2, func(r *rig) {
			must(r.t, r.client.CoreV1().Pods("default").Delete(r.ctx, r.commit.slots[0].Pod.Name, metav1.DeleteOptions{}))
			eventually(r.t, "it left the cache", func() bool { return r.cachedPods() == 1 })
		}},
		"the scheduler skips a member without a word": {1, func(r *rig) {
			r.commit.slots[1].Pod = edited(r.commit.slots[1].Pod, func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, ofThree, append(members(3), node("n", 3))...)
			r.cycles(tc.after)
			tc.change(r)
			for member := r.advance(); member != nil; member = r.advance() {
				r.commit.fed--
				r.cycles(1)
			}
			eventually(t, "every member was given back", func() bool { return r.cachedPods() == 0 })
			if slices.Contains(r.requests(), "create pods/binding") || r.held() > 0 {
				t.Errorf("the writes are %q, and %d holds are left", r.requests(), r.held())
			}
			if !strings.Contains(name, "deleted") {
				eventually(t, "the gang is due again", r.gangIsDue)
			}
		})
	}
}

func TestARefusedBindKeepsItsRoom(t *testing.T) {
	r := newRig(t, ofThree, append(members(3), node("n", 3))...)
	r.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.(clienttesting.CreateAction).GetObject().(*corev1.Binding).Name == "member-1" {
			return true, nil, errors.New("refused")
		}
		return true, nil, nil
	})
	r.cycles(3)
	r.advance()
	eventually(t, "the cache forgot the member", func() bool { return r.cachedPods() == 2 })
	if r.held() != 1 {
		t.Errorf("%d holds by the time that the room is free, want 1", r.held())
	}
	eventually(t, "the gang is due again", r.gangIsDue)
}

func TestAPodThatEndsLeavesTheCacheAndOnlyFailureIsALoss(t *testing.T) {
	for phase, holds := range map[corev1.PodPhase]int{corev1.PodSucceeded: 0, corev1.PodFailed: 1} {
		running := members(3, func(p *corev1.Pod) { p.Spec.NodeName = "n" })
		r := newRig(t, ofThree, append(running, node("n", 3))...)
		r.update(edited(running[0].(*corev1.Pod), func(p *corev1.Pod) { p.Status.Phase = phase }))
		eventually(t, "it left the cache", func() bool { return r.cachedPods() == 2 })
		if r.held() != holds {
			t.Errorf("%s: %d holds, want %d", phase, r.held(), holds)
		}
	}
}

func TestATombstoneAndARecreatedPodAreDeletions(t *testing.T) {
	r := newRig(t, ofThree, append(members(3), node("n", 3))...)
	var deletions int
	handler := podHandler{r.engine, r.podHandlers, cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { deletions++ }}}
	first := members(1)[0].(*corev1.Pod)
	second := edited(first, func(p *corev1.Pod) { p.UID = "second" })
	if handler.OnUpdate(first, second); !r.gangIsDue() {
		t.Error("the gang lost its quorum when a member was replaced")
	}
	if handler.OnDelete(cache.DeletedFinalStateUnknown{Obj: second}); r.gangIsDue() || deletions != 2 {
		t.Errorf("due is %v after %d deletions, want false after 2", r.gangIsDue(), deletions)
	}
}

func TestALabelMovesAPodBetweenTheQueueAndItsGang(t *testing.T) {
	plain := pod("p", "")
	r := newRig(t, schedulingv1alpha1.PodGroupSpec{}, plain)
	queued := func() bool {
		return slices.ContainsFunc(r.queue.PodsInActiveQ(), func(p *corev1.Pod) bool { return p.Name == "p" })
	}
	r.update(edited(plain, func(p *corev1.Pod) { p.Labels[schedulingv1alpha1.PodGroupLabel] = "job" }))
	eventually(t, "it joined the gang", func() bool { return r.gangIsDue() && !queued() })
	r.update(edited(plain, func(p *corev1.Pod) { p.ResourceVersion = "2" }))
	eventually(t, "it is back in the queue", func() bool { return !r.gangIsDue() && queued() })
	if (&plugin{}).PreEnqueue(context.Background(), members(1)[0].(*corev1.Pod)).IsSuccess() {
		t.Error("PreEnqueue would let a member in")
	}
}

func TestAProfileThatCannotWorkIsRefusedByName(t *testing.T) {
	for _, tc := range []struct{ old, replacement, want string }{
		{"      multiPoint:", "      permit: {disabled: [{name: Lockstep}]}\n      multiPoint:", "disabled nowhere"},
		{"      - name: Lockstep\n        args", "      - name: Lockstop\n        args", "Lockstop"},
		{"repairSeconds", "repairSecond", "repairSecond"},
		{"profiles:", "profiles:\n  - {schedulerName: other, pluginConfig: [{name: Lockstep, args: {mode: NonStrict}}]}", "the same in every profile"},
	} {
		_, err := buildRig(t, bytes.Replace(defaultConfig(t), []byte(tc.old), []byte(tc.replacement), 1))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want an error with %q", err, tc.want)
		}
	}
}
