package history

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// sandbox is the taint that the RuntimeClass tolerates.
	sandbox   = "sandbox"
	poolLabel = "example.com/pool"
)

// Pool is the nodes of a history, which only its pods select.
type Pool struct {
	Name         string `json:"-"`
	Nodes        int    `json:",omitempty"`
	NodesPerRack int    `json:",omitempty"`
	GPUsPerNode  int    `json:",omitempty"`
	// DRA is set if a driver provides the GPUs, and not a device plugin.
	DRA bool `json:",omitempty"`
	// Tainted is set if the nodes have the taint of the RuntimeClass.
	Tainted bool `json:",omitempty"`
}

func newPool(d *dice, name string) Pool {
	return Pool{
		Name:         name,
		Nodes:        d.between(2, 5),
		NodesPerRack: d.between(2, 3),
		GPUsPerNode:  pick(d, 1, 1, 2, 4),
		DRA:          d.uses("DRA"),
		Tainted:      d.uses("taints") && d.IntN(2) == 0,
	}
}

func (p Pool) nodeName(i int) string { return fmt.Sprintf("n%d-%s", i, p.Name) }

func (p Pool) rackOf(i int) string { return fmt.Sprintf("%s-rack%d", p.Name, i/p.NodesPerRack) }

// someNodes returns one node, or at times a whole rack.
func (p Pool) someNodes(d *dice) []string {
	chosen := d.IntN(p.Nodes)
	wholeRack := d.uses("racks fail whole")
	var names []string
	for i := range p.Nodes {
		if i == chosen || wholeRack && i/p.NodesPerRack == chosen/p.NodesPerRack {
			names = append(names, p.nodeName(i))
		}
	}
	return names
}

func (p Pool) objects() []client.Object {
	var objects []client.Object
	for i := range p.Nodes {
		labels := map[string]string{poolLabel: p.Name, observer.RackLabel: p.rackOf(i)}
		node := testcluster.Node(p.nodeName(i), int64(p.GPUsPerNode), labels)
		if p.Tainted {
			node.Spec.Taints = []corev1.Taint{{Key: sandbox, Effect: corev1.TaintEffectNoSchedule}}
		}
		if p.DRA {
			delete(node.Status.Capacity, testcluster.GPU)
			delete(node.Status.Allocatable, testcluster.GPU)
			objects = append(objects, testcluster.DeviceSlice(node.Name, "gpu.example.com", "gpu", int64(p.GPUsPerNode)))
		}
		objects = append(objects, node)
	}
	return objects
}

// Tenant is a namespace of a history.
type Tenant struct {
	Name      string `json:"-"`
	Pool      string `json:"-"`
	Namespace string `json:",omitempty"`
	// Quota is in GPUs, and 0 for none.
	Quota int `json:",omitempty"`
	// DefaultCPUs is the request that a LimitRange gives each pod, and 0 for none.
	DefaultCPUs int `json:",omitempty"`
	// Guest is set for a tenant that comes first and is guaranteed little, so that the other has something to reclaim.
	Guest bool `json:",omitempty"`
}

func newTenants(d *dice, pool Pool) []*Tenant {
	var tenants []*Tenant
	for _, name := range observer.Tenants {
		tenant := &Tenant{Name: name, Pool: pool.Name, Namespace: name + "-" + pool.Name}
		// A quota counts a DRA device by its pod and by its claim, which the observer does not follow.
		if d.uses("ResourceQuota") && d.IntN(2) == 0 && !pool.DRA {
			tenant.Quota = d.between(2, pool.Nodes*pool.GPUsPerNode+2)
		}
		if d.uses("LimitRange") && d.IntN(2) == 0 {
			tenant.DefaultCPUs = pick(d, 20, 30, 40)
		}
		tenants = append(tenants, tenant)
	}
	tenants[0].Guest = d.enabled("Teams") && d.IntN(4) > 0
	return tenants
}
