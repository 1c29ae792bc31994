package host

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

func threeMembers() []*corev1.Pod {
	return []*corev1.Pod{newPod("a", "job", ""), newPod("b", "job", ""), newPod("c", "job", "")}
}

// rigOfThree has three members and a node that takes them.
func rigOfThree(t *testing.T) (*rig, []*corev1.Pod) {
	members := threeMembers()
	return newRig(t, members[0], members[1], members[2], newNode("3")), members
}

// reserve returns a commit whose members are all reserved.
func (r *rig) reserve(members ...*corev1.Pod) *Commit {
	r.t.Helper()
	c := r.commit(members...)
	if !c.Reserve(r.ctx) {
		r.t.Fatalf("not all members are reserved; the calls are %q", r.calls)
	}
	return c
}

func (r *rig) binds() int {
	return len(slices.DeleteFunc(r.writes(), func(write string) bool { return write != "create pods/binding" }))
}

func TestMembersAreReservedInMemoryAndCostTwoWritesEach(t *testing.T) {
	r, members := rigOfThree(t)
	if pending, _ := r.Queue.queue.PendingPods(); len(pending) > 0 {
		t.Errorf("%d members are in the scheduler's queue", len(pending))
	}
	before := members[0].DeepCopy()
	c := r.reserve(members...)
	if r.cachedPods() != 3 || len(r.writes()) > 0 {
		t.Fatalf("before the release %d members are assumed, with the writes %q; want 3 and none", r.cachedPods(), r.writes())
	}
	c.Release(r.ctx, r.barrier())
	r.eventually("all is written", func() bool { return len(r.writes()) >= 6 && r.writer.Backlog() == 0 })
	if want := append(slices.Repeat([]string{"create events"}, 3), slices.Repeat([]string{"create pods/binding"}, 3)...); !slices.Equal(r.writes(), want) {
		t.Errorf("the writes are %q, want %q", r.writes(), want)
	}
	if !equality.Semantic.DeepEqual(members[0], before) {
		t.Errorf("the member's cycle has changed its pod to %v", members[0])
	}
}

func TestAMemberThatDoesNotFitEndsTheCommit(t *testing.T) {
	members := threeMembers()
	r := newRig(t, members[0], members[1], members[2], newNode("1"))
	c := r.commit(members...)
	if c.Reserve(r.ctx) {
		t.Fatal("three members are reserved on a node for one")
	}
	r.awaitCall("returned b with 1 cached")
	if left := c.NotTried(); len(left) != 1 || left[0].Pod != members[2] {
		t.Errorf("%d members were not tried, want c alone", len(left))
	}
	c.Abandon(r.ctx)
	r.awaitCall("returned a with 0 cached")
	if len(r.writes()) > 0 {
		t.Errorf("the writes are %q, want none", r.writes())
	}
}

func TestAMemberThatIsDeletedWhileReservedStillComesBack(t *testing.T) {
	r, members := rigOfThree(t)
	c := r.reserve(members[0])
	must(t, r.client.CoreV1().Pods("default").Delete(r.ctx, "a", metav1.DeleteOptions{}))
	r.eventually("its room is free", func() bool { return r.cachedPods() == 0 })
	c.Abandon(r.ctx)
	r.awaitCall("returned a")
}

func TestARefusedMemberIsUnreservedBeforeTheCacheLetsItGo(t *testing.T) {
	r, members := rigOfThree(t)
	r.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.(clienttesting.CreateAction).GetObject().(*corev1.Binding).Name == "b" {
			return true, nil, errors.New("refused")
		}
		return true, nil, nil
	})
	r.reserve(members...).Release(r.ctx, r.barrier())
	r.awaitCall("unreserved b with 3 cached")
	r.awaitCall("observed " + hints.Unreserved(nil).Type.Label())
	r.awaitCall("returned b with 2 cached")
}

// doorman is a plugin of someone else's. It has member b wait at one extension point, and notes who has been bound.
type doorman struct {
	rig *rig
	// inPermit says where b waits. Otherwise its PreBind lasts until answer has one.
	inPermit bool
	answer   chan *fwk.Status
}

// stamp has to last from Permit to PostBind.
type stamp struct{}

func (s stamp) Clone() fwk.StateData { return s }

func (*doorman) Name() string { return "Doorman" }

func (d *doorman) Permit(_ context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	state.Write("stamp", stamp{})
	if d.inPermit && pod.Name == "b" {
		return fwk.NewStatus(fwk.Wait), time.Hour
	}
	return nil, 0
}

func (d *doorman) PreBindPreFlight(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	if !d.inPermit && pod.Name == "b" {
		return nil, nil
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

func (d *doorman) PreBind(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	d.rig.note("preparing", pod.Name)
	select {
	case status := <-d.answer:
		return status
	case <-ctx.Done():
		return fwk.AsStatus(ctx.Err())
	}
}

func (d *doorman) PostBind(_ context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	if _, err := state.Read("stamp"); err == nil {
		d.rig.note("bound", pod.Name)
	}
}

// reserveBehindDoorman returns a commit of three members, of which b has to wait.
func reserveBehindDoorman(t *testing.T, inPermit bool) (*doorman, *Commit) {
	d := &doorman{inPermit: inPermit, answer: make(chan *fwk.Status, 1)}
	members := threeMembers()
	plugin := app.WithPlugin(d.Name(), func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return d, nil })
	r, err := buildRig(t, []string{"enabled:\n", "enabled:\n          - name: Doorman\n"}, []app.Option{plugin}, members[0], members[1], members[2], newNode("3"))
	must(t, err)
	r.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
	d.rig = r
	return d, r.reserve(members...)
}

func (d *doorman) waitingPod() fwk.WaitingPod { return d.rig.profiles["lockstep"].GetWaitingPod("b") }

func TestNoMemberBindsUnlessEachGetsPastOtherPlugins(t *testing.T) {
	for name, test := range map[string]struct {
		inPermit bool
		end      func(*doorman)
		// cause is part of why the gang gives up, or "" if it starts.
		cause string
	}{
		"Permit allows":  {inPermit: true, end: func(d *doorman) { d.waitingPod().Allow(d.Name()) }},
		"Permit rejects": {inPermit: true, end: func(d *doorman) { d.waitingPod().Reject(d.Name(), "not today") }, cause: "b: not today"},
		"PreBind ends":   {end: func(d *doorman) { d.answer <- nil }},
		"PreBind fails":  {end: func(d *doorman) { d.answer <- fwk.AsStatus(errors.New("no disk")) }, cause: "no disk"},
		"b is preempted": {end: func(d *doorman) { d.rig.TurnBack("b") }, cause: "b was turned back"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, c := reserveBehindDoorman(t, test.inPermit)
			r := d.rig
			c.Release(r.ctx, r.barrier())
			if !test.inPermit {
				r.awaitCall("preparing b")
			}
			test.end(d)
			if test.cause == "" {
				for _, name := range []string{"a", "b", "c"} {
					r.awaitCall("bound " + name)
				}
				return
			}
			for _, name := range []string{"a", "b", "c"} {
				r.awaitCall("returned " + name)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			gaveUp := slices.IndexFunc(r.calls, func(call string) bool {
				return strings.HasPrefix(call, "gave up") && strings.Contains(call, test.cause)
			})
			unreserved := slices.IndexFunc(r.calls, func(call string) bool { return strings.HasPrefix(call, "unreserved") })
			if gaveUp < 0 || unreserved < gaveUp || r.binds() > 0 || r.cachedPods() > 0 {
				t.Errorf("after %d binds, the calls are %q; want none, and the gang to give up for %q first", r.binds(), r.calls, test.cause)
			}
		})
	}
}

func TestAGangGivesUpWhenAMemberGoesWhileAnotherWaits(t *testing.T) {
	for _, inPermit := range []bool{true, false} {
		d, c := reserveBehindDoorman(t, inPermit)
		barrier := d.rig.barrier()
		barrier.Missing = func() string { return "a has gone" }
		c.Release(d.rig.ctx, barrier)
		d.rig.awaitCall("gave up: a has gone")
		d.rig.awaitCall("returned b")
	}
}

func TestWithoutABarrierOnlyTheSlowMemberWaits(t *testing.T) {
	d, c := reserveBehindDoorman(t, false)
	r := d.rig
	c.Release(r.ctx, nil)
	r.awaitCall("preparing b")
	r.awaitCall("bound a")
	r.awaitCall("bound c")
	stored, err := r.client.CoreV1().Pods("default").Get(r.ctx, "b", metav1.GetOptions{})
	must(t, err)
	if stored.Status.NominatedNodeName != "n" || r.binds() != 2 {
		t.Errorf("b is nominated to %q, after %d binds; want n, after 2", stored.Status.NominatedNodeName, r.binds())
	}
	d.answer <- nil
	r.awaitCall("bound b")
}

func TestOnlyMembersThatMayWaitHaveAGoroutineEach(t *testing.T) {
	const size = 3 * apiwriter.ParallelBinds
	for name, test := range map[string]struct {
		member member
		// sharesClaim gives all the members one claim, in place of one each.
		sharesClaim bool
		atOnce      int64
	}{
		"a limit to get":      {member: member{limit: runlimit.Limit{Length: time.Hour}}, atOnce: apiwriter.ParallelBinds},
		"a claim each":        {member: member{hasPreBind: true}, atOnce: apiwriter.ParallelBinds},
		"one claim for all":   {member: member{hasPreBind: true}, sharesClaim: true, atOnce: size},
		"a volume to wait on": {member: member{hasPreBind: true, slow: true}, atOnce: size},
		"a wait in Permit":    {member: member{awaitsPermit: true}, atOnce: size},
	} {
		t.Run(name, func(t *testing.T) {
			claims := draplugin.NewCommit(newRig(t).Cluster.Devices, nil)
			var members []*member
			for i := range size {
				pod := newPod(strconv.Itoa(i), "job", "")
				claim := pod.Name
				if test.sharesClaim {
					claim = "shared"
				}
				pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}
				m := test.member
				m.claims = claims.BeginMember(framework.NewCycleState(), pod, "n")
				members = append(members, &m)
			}
			synctest.Test(t, func(t *testing.T) {
				var begun atomic.Int64
				proceed := make(chan struct{})
				go prepareEach(t.Context(), members, func(int) {
					begun.Add(1)
					<-proceed
				})
				synctest.Wait()
				atOnce := begun.Load()
				close(proceed)
				synctest.Wait()
				if atOnce != test.atOnce || begun.Load() != size {
					t.Errorf("%d members are prepared at once and %d in all, want %d and %d", atOnce, begun.Load(), test.atOnce, size)
				}
			})
		})
	}
}

func TestNoBindWaitsForRoomAmongTheEvents(t *testing.T) {
	d, c := reserveBehindDoorman(t, false)
	r := d.rig
	// This writer is never started, so its Events stay.
	r.writer = apiwriter.New(r.client, r.client, nil)
	for range apiwriter.MaxEvents {
		r.writer.Record(apiwriter.Event{})
	}
	c.Release(r.ctx, nil)
	r.awaitCall("bound a")
}

func TestAnAbandonedMemberNoLongerWaitsInPermit(t *testing.T) {
	d, c := reserveBehindDoorman(t, true)
	c.Abandon(d.rig.ctx)
	d.rig.awaitCall("returned b")
	if d.waitingPod() != nil {
		t.Error("the framework still has b among its waiting pods")
	}
}

// binder is an extender that binds, or fails to.
type binder struct {
	fwk.Extender
	rig       *rig
	err       error
	ignorable bool
}

func (binder) Name() string                  { return "binder" }
func (binder) IsBinder() bool                { return true }
func (binder) IsInterested(*corev1.Pod) bool { return true }
func (b binder) IsIgnorable() bool           { return b.ignorable }

func (b binder) Bind(binding *corev1.Binding) error {
	b.rig.note("extender bound", binding.Name+" to "+binding.Target.Name)
	return b.err
}

func TestAnExtenderBindsInPlaceOfThePlugins(t *testing.T) {
	for name, test := range map[string]struct {
		extender binder
		writes   []string
	}{
		"it succeeds":                   {binder{}, []string{"create events"}},
		"it fails":                      {binder{err: errors.New("down")}, nil},
		"it fails, and may be left out": {binder{err: errors.New("down"), ignorable: true}, []string{"create events", "create pods/binding"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, members := rigOfThree(t)
			test.extender.rig = r
			r.sched.Extenders = []fwk.Extender{test.extender}
			r.reserve(members[0]).Release(r.ctx, r.barrier())
			r.awaitCall("extender bound a to n")
			if test.writes == nil {
				r.awaitCall("returned a with 0 cached")
			}
			r.eventually("the writes are made", func() bool { return slices.Equal(r.writes(), test.writes) })
		})
	}
}
