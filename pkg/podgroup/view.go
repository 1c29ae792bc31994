package podgroup

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// snapshot is a copy of a record.
type snapshot struct {
	members []*member
	history
}

// view is one gang at one moment. Everything that the controller writes or deletes follows from it alone.
type view struct {
	gang.Gang
	groups []*groupView
	quorum gang.Quorum
	policy gang.Policy
	// diagnosis is the scheduler's word on the waiting members, if it has given one.
	diagnosis gang.Diagnosis
}

type groupView struct {
	gang.Group
	history
	// pods is sorted by name.
	pods []*corev1.Pod
	// need and short are the group's entries in the quorum.
	need, short int
	running     int32
	// foreign counts the members that name another scheduler, bound or not.
	foreign int
}

// newView takes a snapshot for each of g's groups.
func newView(g gang.Gang, snapshots []snapshot, options Options) *view {
	v := &view{Gang: g, policy: g.Policy(options.Args)}
	v.Groups = slices.Clone(g.Groups)
	for i, s := range snapshots {
		v.Groups[i].Roster = &gang.Roster{CleanedUp: int(s.CleanedUp)}
		group := &groupView{Group: v.Groups[i], history: s.history}
		for _, m := range s.members {
			group.add(m.pod(), slices.Contains(options.SchedulerNames, m.schedulerName))
		}
		slices.SortFunc(group.pods, byName)
		v.groups = append(v.groups, group)
	}
	v.quorum = v.Quorum()
	for i, group := range v.groups {
		group.need, group.short = v.quorum.Needs[i], v.quorum.Short[i]
		if group.need > 0 && v.diagnosis.Reason == "" {
			v.diagnosis = group.Roster.Diagnosis()
		}
	}
	return v
}

func (g *groupView) add(pod *corev1.Pod, ours bool) {
	g.pods = append(g.pods, pod)
	g.Roster.Add(pod, ours)
	if pod.DeletionTimestamp != nil {
		return
	}
	if pod.Status.Phase == corev1.PodRunning {
		g.running++
	}
	if !ours {
		g.foreign++
	}
}

// count returns the number of members with any of the standings.
func (g *groupView) count(standings ...gang.Standing) int32 {
	n := 0
	for _, s := range standings {
		n += g.Roster.Count(s)
	}
	return int32(n)
}

func (g *groupView) minimum() int32 { return max(g.PodGroup.Spec.MinMember, 1) }

// started counts the members that make up the minimum while the gang runs.
func (g *groupView) started() int32 { return g.count(gang.Bound, gang.Succeeded) + g.CleanedUp }

func (v *view) foreign() (n int) {
	for _, group := range v.groups {
		n += group.foreign
	}
	return n
}

func byName(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) }
