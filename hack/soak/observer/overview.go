package observer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// Overviews are the versions of the Overview that have yet to be judged. It is about all pools together.
type Overviews struct {
	mu sync.Mutex
	// versions has the oldest first.
	versions []overviewVersion
	leaks    []Finding
}

type overviewVersion struct {
	at time.Time
	// gpus is zero while the Overview lists none, or does not exist.
	gpus lockstepv1alpha1.DeviceTotals
}

// gpuCounts has what the nodes and the pods show of the Overview's numbers, by the names of its fields.
type gpuCounts map[string]int64

func (o *Overviews) note(at time.Time, overview *lockstepv1alpha1.Overview, deleted bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// What came from the API server can be written as JSON.
	text, _ := json.Marshal(overview)
	if name := tenantsName.Find(text); name != nil && len(o.leaks) == 0 {
		o.leaks = append(o.leaks, newFinding(OverviewNamesTenant, "The Overview", at, "it names %s", name))
	}
	version := overviewVersion{at: at}
	for _, totals := range overview.Status.Devices {
		if totals.Resource == string(testcluster.GPU) && !deleted {
			version.gpus = totals
		}
	}
	o.versions = append(o.versions, version)
}

// Judge compares the Overview with the records of all pools, over a time in which nobody disturbs them. It also returns
// any tenant's name that has been seen since the last call, and forgets the versions that have been judged.
func (o *Overviews) Judge(records []*Record, from, to time.Time) (found []Finding) {
	o.mu.Lock()
	defer o.mu.Unlock()
	found = o.leaks
	o.leaks = nil
	var wrongSince time.Time
	for now := from; now.Before(to); now = now.Add(time.Second) {
		detail := disagreement(o.at(now), records, now)
		if detail == "" || slices.ContainsFunc(records, func(r *Record) bool { return !r.outages.calm(now, now) }) {
			wrongSince = time.Time{}
			continue
		}
		wrongSince = cmp.Or(wrongSince, now)
		if now.Sub(wrongSince) > Grace {
			found = append(found, newFinding(WrongOverview, "The Overview", wrongSince, "for over %s, %s", Grace, detail))
			break
		}
	}
	o.versions = slices.Delete(o.versions, 0, max(len(o.versions)-1, 0))
	return found
}

func (o *Overviews) at(now time.Time) (gpus lockstepv1alpha1.DeviceTotals) {
	for _, version := range o.versions {
		if !version.at.After(now) {
			gpus = version.gpus
		}
	}
	return gpus
}

// disagreement returns what is wrong with the totals, or "". Jobs still end and start while nobody does anything,
// so each pool may count with any of its last few seconds.
func disagreement(gpus lockstepv1alpha1.DeviceTotals, records []*Record, now time.Time) string {
	said := gpuCounts{
		"total": gpus.Total, "nodes": int64(gpus.Nodes), "inUse": gpus.InUse,
		"unschedulable": gpus.Unschedulable, "reserved": gpus.Reserved, "held and free": gpus.Held + gpus.Free,
	}
	if gpus.InUse+gpus.Unschedulable+gpus.Reserved+gpus.Held+gpus.Free != gpus.Total || gpus.Lent > gpus.InUse {
		return fmt.Sprintf("its parts do not add up: %+v", gpus)
	}
	var pools [][]gpuCounts
	for _, r := range records {
		pools = append(pools, r.recentGPUCounts(now))
	}
	for _, field := range slices.Sorted(maps.Keys(said)) {
		var least, most int64
		for _, recent := range pools {
			var low, high int64 = math.MaxInt64, 0
			for _, counts := range recent {
				low = min(low, counts[field])
				high = max(high, counts[field])
			}
			least += low
			most += high
		}
		if said[field] < least || said[field] > most {
			return fmt.Sprintf("it has %d as %s, and the nodes and pods show %d to %d", said[field], field, least, most)
		}
	}
	return ""
}

// recentGPUCounts returns the counts of the pool for each second that Lockstep may be behind.
func (r *Record) recentGPUCounts(now time.Time) (recent []gpuCounts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for at := now.Add(-calmLag); !at.After(now); at = at.Add(time.Second) {
		recent = append(recent, r.worldAt(at).gpuCounts(at))
	}
	return recent
}

func (w *world) gpuCounts(now time.Time) gpuCounts {
	counts := gpuCounts{}
	for _, n := range w.nodes {
		if n.size.gpus == 0 {
			continue
		}
		inUse := n.size.gpus - max(w.free(n, supposing{mended: true}).gpus, 0)
		var idle int64
		if n.inService {
			idle = max(n.allocatable.gpus-inUse, 0)
		}
		counts["nodes"]++
		counts["total"] += n.size.gpus
		counts["inUse"] += inUse
		counts["unschedulable"] += n.size.gpus - inUse - idle
		takesNode := func(v *reservation) bool {
			return !now.Before(v.start) && !v.hasEnded(now) && v.selector.AsSelector().Matches(n.labels)
		}
		if slices.ContainsFunc(w.reservations, takesNode) {
			counts["reserved"] += idle
		} else {
			counts["held and free"] += idle
		}
	}
	return counts
}
