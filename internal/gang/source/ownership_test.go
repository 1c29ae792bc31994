package source_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

func newCatalog(t testing.TB) *source.Catalog {
	t.Helper()
	args, err := configv1.ParseArgs(nil)
	if err != nil {
		t.Fatal(err)
	}
	return source.NewCatalog(args)
}

// model works each gang out from all the objects, with no index.
type model struct {
	podGroups  map[string]*schedulingv1alpha1.PodGroup
	gangGroups map[string]*lockstepv1alpha1.GangGroup
}

// outline is the part of a definition that depends on which GangGroup each PodGroup belongs to.
type outline struct {
	leaves, obstacle string
}

func outlineOf(definition *gang.Definition) outline {
	o := outline{obstacle: definition.Obstacle.Message}
	for _, leaf := range definition.Root.Leaves() {
		o.leaves += fmt.Sprintf("%s=%d ", leaf.Name, leaf.MinMember)
	}
	return o
}

func (m model) lists(gangGroup, podGroup string) bool {
	gg := m.gangGroups[gangGroup]
	return gg != nil && slices.Contains(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
}

func (m model) ownerOf(pg *schedulingv1alpha1.PodGroup) string {
	if pg.Spec.GangGroup != nil {
		return pg.Spec.GangGroup.Name
	}
	oldestFirst := slices.SortedFunc(maps.Values(m.gangGroups), func(a, b *lockstepv1alpha1.GangGroup) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, gg := range oldestFirst {
		if m.lists(gg.Name, pg.Name) {
			return gg.Name
		}
	}
	return ""
}

func (m model) gangs() map[gang.Ref]outline {
	gangs := map[gang.Ref]outline{}
	for name, gg := range m.gangGroups {
		gangs[source.GangGroupRef(namespace, name)] = m.outlineOfGangGroup(gg)
	}
	for name, pg := range m.podGroups {
		owner := m.ownerOf(pg)
		if m.lists(owner, name) {
			continue
		}
		o := outline{leaves: fmt.Sprintf("%s=%d ", name, pg.Spec.MinMember)}
		if m.gangGroups[owner] != nil {
			o.obstacle = fmt.Sprintf("GangGroup %s does not list PodGroup %s", owner, name)
		} else if owner != "" {
			o.obstacle = fmt.Sprintf("GangGroup %s does not exist", owner)
		}
		gangs[source.PodGroupRef(namespace, name)] = o
	}
	return gangs
}

func (m model) outlineOfGangGroup(gg *lockstepv1alpha1.GangGroup) outline {
	var leaves, conflict, missing string
	for _, entry := range gg.Spec.PodGroups {
		switch pg := m.podGroups[entry.Name]; {
		case pg == nil:
			missing = cmp.Or(missing, fmt.Sprintf("PodGroup %s of GangGroup %s does not exist", entry.Name, gg.Name))
		case m.ownerOf(pg) != gg.Name:
			conflict = cmp.Or(conflict, fmt.Sprintf("GangGroup %s lists PodGroup %s, which belongs to GangGroup %s", gg.Name, pg.Name, m.ownerOf(pg)))
		default:
			leaves += fmt.Sprintf("%s=%d ", pg.Name, pg.Spec.MinMember)
		}
	}
	return outline{leaves: leaves, obstacle: cmp.Or(conflict, missing)}
}

// step creates, changes or deletes one group at random, in both the model and the catalog.
func (m model) step(random *rand.Rand, c *source.Catalog, generation int64) []gang.Change {
	podGroups := []string{"a", "b", "c", "d"}
	random.Shuffle(len(podGroups), func(i, j int) { podGroups[i], podGroups[j] = podGroups[j], podGroups[i] })
	podGroup := podGroups[0]
	gangGroup := []string{"w", "x", "y", "z"}[random.IntN(4)]
	switch random.IntN(6) {
	case 0:
		delete(m.podGroups, podGroup)
		return c.SetPodGroup(source.PodGroupRef(namespace, podGroup), nil)
	case 1:
		delete(m.gangGroups, gangGroup)
		return c.SetGangGroup(source.GangGroupRef(namespace, gangGroup), nil)
	case 2, 3:
		pg := &schedulingv1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: podGroup, Generation: generation}}
		pg.Spec.MinMember = 1 + random.Int32N(9)
		if random.IntN(3) == 0 {
			pg.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: gangGroup}
		}
		m.podGroups[podGroup] = pg
		return c.SetPodGroup(source.PodGroupRef(namespace, podGroup), pg)
	default:
		gg := newGangGroup(gangGroup, random.Int64N(3), podGroups[:1+random.IntN(4)]...)
		gg.Generation = generation
		m.gangGroups[gangGroup] = gg
		return c.SetGangGroup(source.GangGroupRef(namespace, gangGroup), gg)
	}
}

func TestChangesKeepEveryGangUpToDate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The history has to be the same in each run.
	m := model{map[string]*schedulingv1alpha1.PodGroup{}, map[string]*lockstepv1alpha1.GangGroup{}}
	c := newCatalog(t)
	got := map[gang.Ref]outline{}
	for step := range int64(20_000) {
		for _, change := range m.step(random, c, step) {
			delete(got, change.Gang)
			if change.Definition != nil {
				got[change.Gang] = outlineOf(change.Definition)
			}
		}
		if want := m.gangs(); !maps.Equal(got, want) {
			t.Fatalf("after step %d the changes add up to\n%v, want\n%v", step, got, want)
		}
	}
}
