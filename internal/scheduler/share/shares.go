package share

import corev1 "k8s.io/api/core/v1"

// division is how one resource is shared out among the teams that run or wait for it. A namespace that no Team lists is a team.
type division struct {
	teams      int
	guaranteed int64
	// namespaces counts those of each Team.
	namespaces map[*team]int
}

// divide works out the shares. A team has its guarantee and an equal part of what the guarantees leave, and its namespaces split that evenly.
func (b *Book) divide() {
	divisions := map[corev1.ResourceName]*division{}
	for _, ns := range b.namespaces {
		for _, amount := range ns.inUse {
			if divisions[amount.Name] == nil {
				divisions[amount.Name] = &division{namespaces: map[*team]int{}}
			}
			divisions[amount.Name].add(ns.team, amount.Name)
		}
	}
	for _, ns := range b.namespaces {
		shares := make([]resourceShare, len(ns.inUse))
		for i, amount := range ns.inUse {
			value := divisions[amount.Name].shareOf(ns.team, amount.Name, b.capacity.Of(amount.Name))
			shares[i] = resourceShare{amount.Name, value}
			if value > ns.shareOf(amount.Name) {
				ns.eased = true
				b.changedNamespaces.Insert(ns)
			}
		}
		ns.shares = shares
	}
}

func (d *division) add(t *team, resource corev1.ResourceName) {
	if t == nil {
		d.teams++
		return
	}
	d.namespaces[t]++
	if d.namespaces[t] == 1 {
		d.teams++
		d.guaranteed += t.guaranteeOf(resource)
	}
}

func (d *division) shareOf(t *team, resource corev1.ResourceName, capacity int64) float64 {
	if capacity == 0 {
		return -1
	}
	part := float64(max(capacity-d.guaranteed, 0)) / float64(d.teams)
	if t == nil {
		return part
	}
	return (float64(t.guaranteeOf(resource)) + part) / float64(d.namespaces[t])
}

// guaranteeOf sums up the team's guarantees of a resource, as far as their nodes have it.
func (t *team) guaranteeOf(resource corev1.ResourceName) (sum int64) {
	for i := range t.entries.about(resource).all {
		sum += min(t.entries[i].Guaranteed, t.capacity[i])
	}
	return sum
}
