package share

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// LimitsOf returns the run limits of a namespace's Team. They are zero if it sets none.
func (b *Book) LimitsOf(namespace string) runlimit.Team { return b.limits[namespace] }

// renewLimits returns the namespaces whose limits have changed. If two Teams list a namespace, the older has it.
func (b *Book) renewLimits() (changed sets.Set[string]) {
	specs := slices.Collect(maps.Values(b.specs))
	if len(b.limits) == 0 && !slices.ContainsFunc(specs, func(t *Team) bool { return t.Limits != runlimit.Team{} }) {
		return nil
	}
	slices.SortFunc(specs, oldestFirst)
	limits := map[string]runlimit.Team{}
	for _, spec := range slices.Backward(specs) {
		for _, namespace := range spec.Namespaces {
			limits[namespace] = spec.Limits
		}
	}
	maps.DeleteFunc(limits, func(_ string, team runlimit.Team) bool { return team == runlimit.Team{} })
	changed = sets.KeySet(limits).Union(sets.KeySet(b.limits))
	maps.DeleteFunc(changed, func(namespace string, _ sets.Empty) bool { return limits[namespace] == b.limits[namespace] })
	b.limits = limits
	return changed
}
