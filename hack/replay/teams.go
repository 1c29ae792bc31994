package main

import (
	"maps"
	"slices"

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
