package queue

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// shareRequestOf returns what a gang with a fresh summary waits for.
func shareRequestOf(e *entry, book *share.Book, claims *claimUsers) share.Request {
	s := &e.summary
	if e.isPlainPod() {
		return plainPodRequest(s.weakest, s.key.Since, book, claims)
	}
	first := s.weakest
	if pods := s.root.Leaves()[0].Members; len(pods) > 0 {
		first = pods[0].Pod
	}
	r := share.Request{
		Owner:        e.ref(),
		Key:          s.key,
		User:         share.UserOf(first),
		Limit:        s.limit,
		Run:          runOf(e, first.UID),
		Service:      gang.IsService(first),
		NodeSelector: first.Spec.NodeSelector,
		AlwaysOver:   asksBeyondMinimum(e),
	}
	all, least := amountsUnder(s.root, book)
	r.Claimed = claims.askedBy(s.root.Pods())
	for _, amounts := range r.Claimed {
		all = all.Plus(amounts, 1)
	}
	r.Amounts = all
	switch {
	case !e.lacksRoom():
		r.Amounts = least
		r.Surplus = all
	case !e.quorum.Continues:
		r.Amounts = all.AtLeast(book.RequestedBy(gang.Requesting(minResourcesOf(e), "", "", "", 0)))
	}
	if e.Independent && e.lacksRoom() {
		r.Sweep = amountsOfSweep(s.root, book, claims)
	}
	hasKeptAge := s.key.Since.Before(s.completeAt) && s.key.Since.Equal(e.history.age.since)
	if !e.Running() && hasKeptAge {
		r.KeptTurn = e.history.age.turn
	}
	return r
}

// amountsOfSweep sums up the next member of a sweep, which is all that it asks for, and those that wait behind that.
func amountsOfSweep(root *plan.Part, book *share.Book, claims *claimUsers) share.Amounts {
	whole := root.Map(func(leaf *plan.Part) { leaf.Members = slices.Concat(leaf.Members, leaf.Substitutes) })
	all, _ := amountsUnder(whole, book)
	for _, amounts := range claims.askedBy(whole.Pods()) {
		all = all.Plus(amounts, 1)
	}
	return all
}

// asksBeyondMinimum is true of a gang that asks for surplus, or for the pod that an update makes on top. That is surplus once it runs.
func asksBeyondMinimum(e *entry) bool {
	return !e.lacksRoom() || (e.growing() && !e.Growing() && !e.Independent)
}

func plainPodRequest(pod *corev1.Pod, since time.Time, book *share.Book, claims *claimUsers) share.Request {
	claimed := claims.askedBy([]*corev1.Pod{pod})
	return share.Request{
		Owner:        gang.PodRef(pod),
		Key:          order.Key{Priority: gang.Priority(pod), Since: since, TieBreak: string(pod.UID)},
		User:         share.UserOf(pod),
		Amounts:      book.RequestedBy(pod).Plus(claimed[pod.UID], 1),
		Claimed:      claimed,
		Limit:        limitsOfPlainPod(pod, book).LongestRun(pod, since),
		Run:          pod.UID,
		Service:      gang.IsService(pod),
		NodeSelector: pod.Spec.NodeSelector,
	}
}

func limitsOfPlainPod(pod *corev1.Pod, book *share.Book) runlimit.Run {
	return book.LimitsOf(pod.Namespace).NewRun([]*corev1.Pod{pod}, nil)
}

// amountsUnder returns what all the members and placeholders under root ask for, and what the one with the fewest devices does.
func amountsUnder(root *plan.Part, book *share.Book) (all, least share.Amounts) {
	counts := map[gang.Shape]int{}
	var samples []plan.Candidate
	add := func(m plan.Candidate, n int) {
		if counts[m.Shape] == 0 && n > 0 {
			samples = append(samples, m)
		}
		counts[m.Shape] += n
	}
	for _, leaf := range root.Leaves() {
		for _, m := range leaf.Members {
			add(m, 1)
		}
		add(leaf.Placeholders.Sample, leaf.Placeholders.Count)
	}
	for _, m := range samples {
		all = all.Plus(book.RequestedBy(m.Pod), counts[m.Shape])
	}
	if len(samples) > 0 {
		least = book.RequestedBy(slices.MinFunc(samples, func(a, b plan.Candidate) int { return cmp.Compare(sumOfDevices(a.Pod), sumOfDevices(b.Pod)) }).Pod)
	}
	return all, least
}

// underCeiling returns a request for surplus without the members that the ceiling has no room for.
// If it has room for none, all stay, and the planner turns them down.
func underCeiling(root *plan.Part, w *share.Waiter) *plan.Part {
	var sum share.Amounts
	fewer := root.Map(func(leaf *plan.Part) {
		leaf.Members = slices.DeleteFunc(slices.Clone(leaf.Members), func(m plan.Candidate) bool {
			with := sum.Plus(share.RequestedBy(m.Pod), 1).Plus(w.Claimed[m.Pod.UID], 1)
			if !w.HasRoomFor(with) {
				return true
			}
			sum = with
			return false
		})
	})
	if fewer.Size() == 0 {
		return root
	}
	return fewer
}
