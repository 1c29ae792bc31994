package share

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// DescribeCeiling says which ceilings a waiter is up against. It has no number that changes while others start and end.
func (w *Waiter) DescribeCeiling() string {
	t := w.namespace.team
	if t == nil {
		return ""
	}
	var ceilings []string
	never := false
	for _, amount := range w.Amounts {
		about := t.entries.about(amount.Name)
		for i := range about.all {
			if entry := &t.entries[i]; entry.hasMax() {
				ceilings = append(ceilings, fmt.Sprintf("%d %s", entry.Max, entry.describe()))
			}
		}
		tooSmall := about.where(func(i int) bool { return t.entries[i].Max < amount.Value })
		never = never || (about != 0 && tooSmall == about)
	}
	message := fmt.Sprintf("Team %s has a max of %s, ", t.Name, strings.Join(ceilings, " and "))
	if never {
		return message + "which is less than this needs by itself"
	}
	return message + "which has no room for this beside what the team runs and has waiting ahead of it"
}

func (e *Entry) describe() string {
	if len(e.NodeSelector) == 0 {
		return displayName(e.Resource)
	}
	return displayName(e.Resource) + " on nodes with " + labels.Set(e.NodeSelector).String()
}

// DescribePlace says why a waiter stands where it does. It is empty if sharing has nothing to do with that.
func (b *Book) DescribePlace(w *Waiter) string {
	t := w.namespace.team
	if w.Key.Within() {
		if t.ReclaimAfter < 0 {
			return "it is within the guarantee of Team " + t.Name + ", which never reclaims"
		}
		return "it is within the guarantee of Team " + t.Name
	}
	if t != nil {
		if why := t.describeOver(w); why != "" {
			return "it is over the guarantee: " + why
		}
	}
	if w.Key.Promoted != 0 {
		return ""
	}
	ns := w.namespace
	for _, amount := range w.Amounts {
		share := ns.shareOf(amount.Name)
		isShared := share >= 0 && share < float64(b.capacity.Of(amount.Name))
		if running := ns.running.Of(amount.Name); !amount.isCPU() && isShared && running > 0 && float64(running) >= share {
			return fmt.Sprintf("its turn is late: your namespace runs %d %s, and its share is %.0f", running, displayName(amount.Name), share)
		}
	}
	return ""
}

// describeOver says why the guarantee does not cover a waiter. It is empty if that is for none of the waiter's devices.
func (t *team) describeOver(w *Waiter) string {
	var why string
	for _, amount := range w.Amounts {
		if t.asksForOthers(Amounts{amount}) {
			return "your team has none of " + displayName(amount.Name)
		}
	}
	for _, amount := range w.Amounts {
		for i := range t.entries.about(amount.Name).all {
			entry := &t.entries[i]
			runs := fmt.Sprintf("your team runs %d of its %d %s", t.used[i], entry.Guaranteed, entry.describe())
			switch {
			case entry.Guaranteed == 0:
			case w.finding.Unfit.has(i):
				why = cmp.Or(why, "it cannot start on the nodes of your team's "+entry.describe())
			case t.used[i] >= entry.Guaranteed:
				return runs
			case t.used[i]+amount.Value > entry.Guaranteed:
				return fmt.Sprintf("%s, and this needs %d", runs, amount.Value)
			default:
				why = runs + ", and the rest is for its gangs that are ahead"
			}
		}
	}
	return why
}
