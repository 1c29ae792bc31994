package main

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// gpuResource is the only device that the nodes have.
const gpuResource = string(testcluster.GPU)

// team is a Team with at most one entry for GPUs, which is about all nodes.
type team struct{ lockstepv1alpha1.Team }

// gpus returns the team's entry for GPUs, or one that neither guarantees nor limits.
func (t *team) gpus() lockstepv1alpha1.TeamDevices {
	for _, entry := range t.Spec.Devices {
		if entry.Resource == gpuResource {
			return entry
		}
	}
	return lockstepv1alpha1.TeamDevices{}
}

func (t *team) guaranteed() int { return int(t.gpus().Guaranteed) }

// limitFor returns the limit that the team gives a job, or noLimit if it leaves the job's own as it is.
func (t *team) limitFor(j job) seconds {
	most := seconds(ptr.Deref(t.Spec.MaxRunSeconds, 0))
	switch {
	case j.limit == noLimit:
		return cmp.Or(seconds(ptr.Deref(t.Spec.DefaultRunSeconds, 0)), most)
	case j.limit > most:
		return most
	}
	return noLimit
}

// teams are in the order of their file. No two list the same namespace.
type teams []*team

// byNamespace returns the team of each namespace that has one.
func (ts teams) byNamespace() map[string]*team {
	teamOf := map[string]*team{}
	for _, t := range ts {
		for _, namespace := range t.Spec.Namespaces {
			teamOf[namespace] = t
		}
	}
	return teamOf
}

// setTeams also gives the jobs the limits of their Teams.
func (t *trace) setTeams(ts teams) {
	t.teams = ts
	teamOf := ts.byNamespace()
	for i, j := range t.jobs {
		if team := teamOf[j.namespace]; team != nil {
			t.jobs[i].teamLimit = team.limitFor(j)
		}
	}
}

// namespacesWithoutTeam returns those that have jobs, sorted.
func (t trace) namespacesWithoutTeam() []string {
	teamOf := t.teams.byNamespace()
	found := map[string]bool{}
	for _, j := range t.jobs {
		if teamOf[j.namespace] == nil {
			found[j.namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}
