package overview

import (
	"maps"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// deadline is a time by which a job has to have ended, in the whole seconds since 1970 that the API keeps.
type deadline int64

// never is the deadline of room that any job can have.
const never deadline = math.MaxInt64

// deadlineOf rounds down, and takes zero for never.
func deadlineOf(t time.Time) deadline {
	if t.IsZero() {
		return never
	}
	return deadline(t.Unix())
}

func (d deadline) time() time.Time {
	if d == never {
		return time.Time{}
	}
	return time.Unix(int64(d), 0)
}

// step is what a job gains by keeping to some deadline, beyond what it gets by any later one.
type step struct {
	devices int64
	nodes   int32
}

// steps has the gains for one kind of device. None is empty.
type steps map[deadline]step

// add enters the idle devices of a node that is in service, and not reserved yet.
func (s steps) add(n *node, all share.Amount, idle int64, now time.Time) {
	var had int64
	for _, d := range deadlinesOn(n) {
		devices := idle - n.heldAgainst(all.Name, d.time())
		if d <= deadlineOf(now) || devices <= had {
			continue
		}
		gain := s[d]
		gain.devices += devices - had
		if devices == all.Value {
			gain.nodes++
		}
		s[d] = gain
		had = devices
	}
}

// deadlinesOn returns the ends at which a job could get more of a node, the latest first.
//
// A reservation that is still far off lets in pods without a limit, but none whose limit reaches into it. Its nodes count
// only until it starts, since that much holds for all jobs.
func deadlinesOn(n *node) []deadline {
	latest := never
	if n.reservation != nil {
		latest = deadlineOf(n.reservation.LatestEnd())
	}
	deadlines := []deadline{latest}
	for _, h := range n.holds {
		if h.Purpose.Lent() && !h.From.IsZero() {
			deadlines = append(deadlines, min(deadlineOf(gang.Earliest(h.From, h.Until)), latest))
		}
	}
	slices.Sort(deadlines)
	slices.Reverse(deadlines)
	return slices.Compact(deadlines)
}

// firstEnd returns when the first step ceases to be of use, or zero.
func (s steps) firstEnd() time.Time {
	earliest := never
	for d := range s {
		earliest = min(earliest, d)
	}
	return earliest.time()
}

// openings sums the steps up, the latest deadline first.
func (s steps) openings() (openings []lockstepv1alpha1.Opening) {
	var sum lockstepv1alpha1.Opening
	for _, d := range slices.Backward(slices.Sorted(maps.Keys(s))) {
		sum.Devices += s[d].devices
		sum.Nodes += s[d].nodes
		if d != never {
			sum.Until = new(metav1.NewTime(d.time()))
		}
		openings = append(openings, sum)
	}
	return thinned(openings)
}

// thinned keeps the longest opening and the largest, and drops those between that add the fewest devices.
// Each opening is true by itself, so what is left promises no more than the whole.
func thinned(openings []lockstepv1alpha1.Opening) []lockstepv1alpha1.Opening {
	gain := func(i int) int64 { return openings[i].Devices - openings[i-1].Devices }
	for len(openings) > maxOpenings {
		least := 1
		for i := 2; i < len(openings)-1; i++ {
			if gain(i) < gain(least) {
				least = i
			}
		}
		openings = slices.Delete(openings, least, least+1)
	}
	return openings
}
