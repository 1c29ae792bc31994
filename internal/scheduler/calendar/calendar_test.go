package calendar_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

var epoch = time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)

func nodeIn(name, rack string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": rack}}}
}

func podOf(limit time.Duration) *corev1.Pod {
	pod := &corev1.Pod{}
	if limit > 0 {
		pod.Spec.ActiveDeadlineSeconds = new(int64(limit / time.Second))
	}
	return pod
}

func onRack(rack string, start, end time.Time) *calendar.Reservation {
	return &calendar.Reservation{Name: rack, Selector: labels.SelectorFromSet(labels.Set{"rack": rack}), Start: start, End: end}
}

func stayAt(c *calendar.Calendar, now time.Time) calendar.Stay {
	return calendar.Stay{View: c.View(), Namespace: "a"}.At(now)
}

// closes is the rule, for one reservation. All times are whole hours, so a pod that would end just at the start is too late by its margin.
func closes(r *calendar.Reservation, node *corev1.Node, limit time.Duration, now time.Time) bool {
	if !r.Selector.Matches(labels.Set(node.Labels)) || r.Namespaces.Has("a") || (!r.End.IsZero() && !now.Before(r.End)) {
		return false
	}
	if limit == 0 {
		return !now.Add(r.Drain).Before(r.Start)
	}
	return !now.Add(limit).Before(r.Start)
}

func TestFenceFollowsTheRuleThroughAnyChanges(t *testing.T) {
	for seed := range uint64(50) {
		dice := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The test is seeded.
		hours := func(n int) time.Duration { return time.Duration(dice.IntN(n)) * time.Hour }
		c := calendar.New()
		now := epoch
		nodes := map[string]*corev1.Node{}
		reservations := map[string]*calendar.Reservation{}
		for step := range int64(200) {
			name := fmt.Sprint(dice.IntN(12))
			rack := fmt.Sprint(dice.IntN(6))
			switch dice.IntN(6) {
			case 0, 1:
				nodes[name] = nodeIn(name, rack)
				c.SetNode(name, nodes[name])
			case 2:
				start := now.Add(hours(30) - 5*time.Hour)
				r := onRack(rack, start, start.Add(time.Hour+hours(4)))
				r.Generation = step
				r.Drain = hours(10)
				r.Namespaces = sets.New([]string{"a", "b"}[dice.IntN(3):]...)
				if dice.IntN(8) == 0 {
					r.End = time.Time{}
				}
				reservations[name] = r
				c.Set(name, r, now)
			case 3:
				delete(reservations, name)
				c.Set(name, nil, now)
			default:
				now = now.Add(hours(3))
				c.Advance(now)
			}
			limit := hours(20)
			fence := stayAt(c, now).Fence(podOf(limit))
			for _, node := range nodes {
				want := false
				for _, r := range reservations {
					want = want || closes(r, node, limit, now)
				}
				if got := fence != nil && fence(node) != ""; got != want {
					t.Fatalf("seed %d, step %d: node %s is closed: %t, want %t", seed, step, node.Name, got, want)
				}
			}
		}
	}
}

func TestViewDoesNotChangeOnceItIsGiven(t *testing.T) {
	c := calendar.New()
	node := nodeIn("n", "r")
	c.SetNode("n", node)
	c.Set("r", onRack("r", epoch, time.Time{}), epoch)
	before := stayAt(c, epoch)
	if changed := c.SetNode("n", nodeIn("n", "other")); !changed || c.View() != nil {
		t.Errorf("changed is %t and the view %v, although the reservation has lost its node", changed, c.View())
	}
	if before.Blocker(podOf(0))("n") == nil {
		t.Error("the earlier view has lost the node too")
	}
}

func TestOnlyWhatCanMatterIsAChange(t *testing.T) {
	c := calendar.New()
	c.SetNode("n", nodeIn("n", "r"))
	c.Advance(epoch)
	coming := onRack("r", epoch.Add(time.Hour), epoch.Add(2*time.Hour))
	for _, step := range []struct {
		what          string
		changed, want bool
	}{
		{"a window in the past", c.Set("past", onRack("r", epoch.Add(-time.Hour), epoch), epoch), false},
		{"one without nodes", c.Set("empty", onRack("other", epoch, time.Time{}), epoch), false},
		{"one to come", c.Set("coming", coming, epoch), true},
		{"its status", c.Set("coming", new(*coming), epoch), false},
		{"a node's status", c.SetNode("n", nodeIn("n", "r")), false},
		{"a minute", c.Advance(epoch.Add(time.Minute)), false},
		{"its start", c.Advance(coming.Start), true},
		{"its end", c.Advance(coming.End), true},
	} {
		if step.changed != step.want {
			t.Errorf("%s is a change: %t", step.what, step.changed)
		}
	}
	if next := c.NextChange(); !next.IsZero() {
		t.Errorf("there is still a change to come, at %v", next)
	}
}

func TestRetainedNodeIsOpenUntilTheStart(t *testing.T) {
	c := calendar.New()
	c.SetNode("n", nodeIn("n", "r"))
	r := onRack("r", epoch.Add(time.Hour), time.Time{})
	r.Drain = 24 * time.Hour
	c.Set("r", r, epoch)
	pod := gang.Assigned(podOf(24*time.Hour), "n")
	stay := stayAt(c, epoch).Retain([]*corev1.Pod{pod})
	for _, limit := range []time.Duration{25 * time.Hour, 0} {
		if stay.Blocker(podOf(limit))("n") == nil {
			t.Errorf("a replacement with the limit %v may take the place of a shorter pod", limit)
		}
	}
	if before, after := stay.Blocker(pod)("n"), stay.At(r.Start).Blocker(pod)("n"); before != nil || after != r {
		t.Errorf("the blocker is %v before the start and %v after", before, after)
	}
}
