package source_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// write shows a catalog one version of one group.
type write func(*source.Catalog) []gang.Change

// writes holds what happens to the groups of one kind, oldest group first.
type writes struct {
	create, update, remove []write
}

// overlappingHistories returns histories in which GangGroups that all list the same PodGroups are created, updated and deleted.
func overlappingHistories(gangGroupCount, podGroupCount int) map[string][]write {
	var podGroups, gangGroups writes
	var names []string
	for i := range podGroupCount {
		ref := source.PodGroupRef(namespace, fmt.Sprint("p", i))
		names = append(names, ref.Name)
		first := &schedulingv1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ref.Name}}
		second := first.DeepCopy()
		second.Generation++
		podGroups.create = append(podGroups.create, func(c *source.Catalog) []gang.Change { return c.SetPodGroup(ref, first) })
		podGroups.update = append(podGroups.update, func(c *source.Catalog) []gang.Change { return c.SetPodGroup(ref, second) })
		podGroups.remove = append(podGroups.remove, func(c *source.Catalog) []gang.Change { return c.SetPodGroup(ref, nil) })
	}
	for i := range gangGroupCount {
		ref := source.GangGroupRef(namespace, fmt.Sprint("g", i))
		first := newGangGroup(ref.Name, int64(i), names...)
		second := first.DeepCopy()
		second.Generation++
		gangGroups.create = append(gangGroups.create, func(c *source.Catalog) []gang.Change { return c.SetGangGroup(ref, first) })
		gangGroups.update = append(gangGroups.update, func(c *source.Catalog) []gang.Change { return c.SetGangGroup(ref, second) })
		gangGroups.remove = append(gangGroups.remove, func(c *source.Catalog) []gang.Change { return c.SetGangGroup(ref, nil) })
	}
	history := func(outer, inner writes) []write {
		return slices.Concat(outer.create, inner.create, outer.update, inner.update, inner.remove, outer.remove)
	}
	return map[string][]write{
		"PodGroups first, oldest first":  history(podGroups, gangGroups),
		"PodGroups first, newest first":  history(podGroups.reversed(), gangGroups.reversed()),
		"GangGroups first, oldest first": history(gangGroups, podGroups),
		"GangGroups first, newest first": history(gangGroups.reversed(), podGroups.reversed()),
	}
}

func (w writes) reversed() writes {
	reverse := func(list []write) []write {
		list = slices.Clone(list)
		slices.Reverse(list)
		return list
	}
	return writes{create: reverse(w.create), update: reverse(w.update), remove: reverse(w.remove)}
}

// play returns the number of changes that a history makes to a new catalog.
func play(t testing.TB, history []write) (changes int) {
	c := newCatalog(t)
	for _, w := range history {
		changes += len(w(c))
	}
	return changes
}

func TestOverlappingGangGroupsCostInProportionToTheirReferences(t *testing.T) {
	// Each GangGroup is written three times, and a PodGroup's arrival or deletion can change every GangGroup's message.
	const changesPerReference = 5
	const allocationsPerReference = 40
	const gangGroupCount = 64
	const podGroupCount = 64
	const references = gangGroupCount * podGroupCount
	for name, history := range overlappingHistories(gangGroupCount, podGroupCount) {
		var changes int
		allocations := testing.AllocsPerRun(1, func() { changes = play(t, history) })
		if changes > changesPerReference*references {
			t.Errorf("%s: %d references make %d changes", name, references, changes)
		}
		if allocations > allocationsPerReference*references {
			t.Errorf("%s: %d references take %v allocations", name, references, allocations)
		}
	}
}

func TestAGangGroupThatOwnsNothingChangesNoOther(t *testing.T) {
	c := catalogs(t, map[string]spec{"a": {}}, gangGroups{newGangGroup("x", 1, "a"), newGangGroup("y", 2, "a")})[0]
	ref := source.GangGroupRef(namespace, "z")
	for _, change := range slices.Concat(c.SetGangGroup(ref, newGangGroup("z", 3, "a")), c.SetGangGroup(ref, nil)) {
		if change.Gang.Kind == source.KindGangGroup && change.Gang != ref {
			t.Errorf("%s is defined again", change.Gang)
		}
	}
}

func BenchmarkOverlappingGangGroups(b *testing.B) {
	for _, gangGroupCount := range []int{30, 300} {
		for name, history := range overlappingHistories(gangGroupCount, 256) {
			b.Run(fmt.Sprintf("%d/%s", gangGroupCount, name), func(b *testing.B) {
				var changes int
				for b.Loop() {
					changes = play(b, history)
				}
				b.ReportMetric(float64(changes), "changes/op")
			})
		}
	}
}
