package history

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
)

// Team is one version of what an administrator has written.
type Team struct {
	Name       string
	Namespaces []string
	// Resource is the GPU's name, or that of its DeviceClass.
	Resource     string
	Entries      []Entry
	ReclaimAfter int
	// DefaultRun and MaxRun are 0 for none.
	DefaultRun int `json:",omitempty"`
	MaxRun     int `json:",omitempty"`
}

// Entry is what a Team has of the nodes with a label, or of all nodes if Key is empty.
type Entry struct {
	Key        string `json:",omitempty"`
	Value      string `json:",omitempty"`
	Guaranteed int    `json:",omitempty"`
	Max        *int   `json:",omitempty"`
}

// newTeams returns none for a third of the histories. The others have one for each tenant, for the second, or one for both.
func newTeams(d *dice, pool Pool, tenants []*Tenant) []*Team {
	if !d.enabled("Teams") {
		return nil
	}
	switch d.IntN(8) {
	case 0:
		return []*Team{newTeam(d, pool, tenants...)}
	case 1, 2:
		return []*Team{newTeam(d, pool, tenants[1])}
	}
	return []*Team{newTeam(d, pool, tenants[0]), newTeam(d, pool, tenants[1])}
}

// newTeam calls a Team after its only namespace, so that the observer notices if another tenant is told its name.
func newTeam(d *dice, pool Pool, tenants ...*Tenant) *Team {
	t := &Team{Name: "joint-" + pool.Name, Resource: "nvidia.com/gpu", ReclaimAfter: pick(d, 0, 0, 0, 3, 8, 8, 12, 12, -1)}
	for _, tenant := range tenants {
		t.Namespaces = append(t.Namespaces, tenant.Namespace)
	}
	if len(tenants) == 1 {
		t.Name = tenants[0].Namespace
	}
	if pool.DRA && d.IntN(2) == 0 {
		t.Resource = "gpu.example.com"
	}
	if d.uses("defaultRunSeconds") && d.IntN(3) > 0 {
		t.DefaultRun = pick(d, 10, 20, 30, 300)
	}
	if d.uses("maxRunSeconds") && d.IntN(3) > 0 {
		t.MaxRun = max(t.DefaultRun, pick(d, 12, 24, 40, 300))
	}

	small := len(tenants) == 1 && tenants[0].Guest
	anywhere := newEntry(d, pool.Nodes*pool.GPUsPerNode, small)
	t.Entries = []Entry{anywhere}
	if !d.uses("node selectors") || d.IntN(3) == 0 {
		return t
	}
	inPool := anywhere
	inPool.Key = poolLabel
	inPool.Value = pool.Name
	inRack := newEntry(d, min(pool.Nodes, pool.NodesPerRack)*pool.GPUsPerNode, small)
	inRack.Key = observer.RackLabel
	inRack.Value = pool.rackOf(d.IntN(pool.Nodes))
	t.Entries = pick(d, []Entry{inPool}, []Entry{inRack}, []Entry{inRack, anywhere})
	return t
}

// newEntry is for nodes that have so many GPUs. It may guarantee more than that.
func newEntry(d *dice, gpus int, small bool) Entry {
	e := Entry{Guaranteed: pick(d, d.between(0, gpus), (gpus+1)/2, gpus, gpus, gpus, 3*gpus)}
	if small {
		e.Guaranteed = d.between(0, gpus/2)
	}
	if d.uses("max") && d.IntN(3) > 0 {
		e.Max = new(max(e.Guaranteed, pick(d, d.between(0, gpus), d.between(gpus/2, gpus))))
	}
	return e
}

func (t *Team) object() client.Object { return render("team", "", t)[0] }

// disturbTeams adds a step that deletes a Team or writes one anew. That may be a second Team for a namespace.
func (h *History) disturbTeams(d *dice) {
	step := Step{At: d.time(4*time.Second, Length), Action: DeleteTeam, Team: pick(d, h.Teams...)}
	if d.IntN(3) > 0 {
		step.Action = ApplyTeam
		step.Team = pick(d, newTeams(d, h.Pool, h.Tenants)...)
	}
	h.Steps = append(h.Steps, step)
}
