package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// RackMap is the nodes that have one kind of device, by rack.
type RackMap struct {
	// Resource is empty if the cluster has no devices. All nodes are listed then.
	Resource string `json:"resource"`
	// Label is the node label that names a rack. It is empty if there is none.
	Label string `json:"label,omitempty"`
	// Partial is set if the caller may not read nodes, or the pods of all namespaces. The map then has only the nodes
	// on which the caller's jobs run or hold room, and no number but InUse and Held of those jobs.
	Partial bool   `json:"partial,omitempty"`
	Racks   []Rack `json:"racks"`
}

// Rack is the nodes that share a value of the label.
type Rack struct {
	// Name is empty for the nodes that lack the label.
	Name string `json:"name"`
	Room
	Nodes []*NodeUse `json:"nodes"`
}

// Room counts devices as the Overview does. The others add up to Total.
type Room struct {
	Total         int64 `json:"total"`
	InUse         int64 `json:"inUse"`
	Held          int64 `json:"held"`
	Reserved      int64 `json:"reserved"`
	Unschedulable int64 `json:"unschedulable"`
	Free          int64 `json:"free"`
}

// Add adds other to r.
func (r *Room) Add(other Room) {
	r.Total += other.Total
	r.InUse += other.InUse
	r.Held += other.Held
	r.Reserved += other.Reserved
	r.Unschedulable += other.Unschedulable
	r.Free += other.Free
}

// NodeUse is who has the devices of one node.
type NodeUse struct {
	Name string `json:"name"`
	// State is empty in a partial map.
	State NodeState `json:"state,omitempty"`
	Room
	// UsedBy and HeldFor have the largest first. Room that is held may still be in use.
	UsedBy  []Use `json:"usedBy,omitempty"`
	HeldFor []Use `json:"heldFor,omitempty"`
	// occupied is the part of the room that is held which the jobs in its way still have.
	occupied int64
	// Reservation is the first that selects the node and has not ended, or nil.
	Reservation *Window `json:"reservation,omitempty"`
}

// Use is the devices of one job on one node.
type Use struct {
	// UID is that of the job's [Object].
	UID       types.UID `json:"uid"`
	Namespace string    `json:"namespace"`
	Title     string    `json:"title"`
	// Owner is as in [Job.Owner].
	Owner   string `json:"owner"`
	Devices int64  `json:"devices"`
	// Borrowed is set if it runs in room that is held for another job.
	Borrowed bool `json:"borrowed,omitempty"`
}

// Window is a NodeReservation.
type Window struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
	// Active is set once it has started.
	Active bool `json:"active,omitempty"`
	// Namespaces is empty for maintenance.
	Namespaces []string `json:"namespaces,omitempty"`

	selector labels.Selector
}

// Resources returns the kinds of device that the cluster has, in the Overview's order.
func (c *Cluster) Resources() (resources []string) {
	for _, totals := range c.Status().Devices {
		resources = append(resources, totals.Resource)
	}
	return resources
}

// ChooseResource checks a kind of device that a user has named. For "" it returns the first, or "" if there is none.
func (c *Cluster) ChooseResource(resource string) (string, error) {
	resources := c.Resources()
	switch {
	case resource == "" && len(resources) > 0:
		return resources[0], nil
	case resource == "", slices.Contains(resources, resource):
		return resource, nil
	}
	return "", fmt.Errorf("no node has the device %q; the cluster has: %s", resource, cmp.Or(strings.Join(resources, ", "), "none"))
}

// Racks maps one kind of device by a node label. Without a resource it takes the first, and without a label the likeliest.
func (c *Cluster) Racks(resource, label string) RackMap {
	if resource == "" {
		resource, _ = c.ChooseResource("")
	}
	m := RackMap{Resource: resource, Partial: !c.MayRead("nodes") || !c.MayRead("pods") || c.Access.Namespace != ""}
	uses := c.usesByNode(resource)
	if m.Partial {
		m.Racks = partialRacks(uses)
		return m
	}
	m.Label = cmp.Or(label, c.rackLabel())
	windows := c.windows()
	racks := map[string][]*NodeUse{}
	for _, node := range c.objects.Nodes {
		use := cmp.Or(uses[node.Name], &NodeUse{Name: node.Name})
		use.State = node.State
		if i := slices.IndexFunc(windows, func(w *Window) bool { return w.selector.Matches(labels.Set(node.Labels)) }); i >= 0 {
			use.Reservation = windows[i]
		}
		sliced := c.underOneName(nil, c.objects.SliceDevices[node.Name])[resource]
		// A device plugin and a DRA driver that both offer a resource offer the same devices.
		use.divide(max(node.Capacity[resource], sliced), max(node.Allocatable[resource], sliced))
		if use.Total > 0 || resource == "" {
			racks[node.Labels[m.Label]] = append(racks[node.Labels[m.Label]], use)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(racks), naturalOrder) {
		m.Racks = append(m.Racks, rackOf(name, racks[name]))
	}
	return m
}

func partialRacks(uses map[string]*NodeUse) []Rack {
	if len(uses) == 0 {
		return nil
	}
	for _, use := range uses {
		use.Held = sum(use.HeldFor) - use.occupied
	}
	return []Rack{rackOf("", slices.Collect(maps.Values(uses)))}
}

func rackOf(name string, nodes []*NodeUse) Rack {
	slices.SortFunc(nodes, func(a, b *NodeUse) int { return naturalOrder(a.Name, b.Name) })
	rack := Rack{Name: name, Nodes: nodes}
	for _, node := range nodes {
		rack.Add(node.Room)
	}
	return rack
}

// naturalOrder puts node-9 before node-10.
func naturalOrder(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// divide says what the devices that are not in use are idle for.
func (n *NodeUse) divide(capacity, healthy int64) {
	n.Total = max(capacity, healthy, n.InUse)
	idle := max(healthy-n.InUse, 0)
	switch {
	case n.State != NodeReady:
	case n.Reservation != nil && n.Reservation.Active:
		n.Reserved = idle
	default:
		n.Held = min(sum(n.HeldFor)-n.occupied, idle)
		n.Free = idle - n.Held
	}
	n.Unschedulable = n.Total - n.InUse - n.Held - n.Reserved - n.Free
}

func sum(uses []Use) (devices int64) {
	for _, use := range uses {
		devices += use.Devices
	}
	return devices
}

// rackLabel returns the innermost of the scheduler's topologyLevels that some node has, or else a label that is called rack, or else the zone.
func (c *Cluster) rackLabel() string {
	present := map[string]bool{}
	for _, node := range c.objects.Nodes {
		for key := range node.Labels {
			present[key] = true
		}
	}
	var candidates []string
	if overview := c.objects.Overview; overview != nil {
		candidates = slices.Clone(overview.Status.TopologyLevels)
		slices.Reverse(candidates)
	}
	for _, key := range slices.Sorted(maps.Keys(present)) {
		if key == "rack" || strings.HasSuffix(key, "/rack") {
			candidates = append(candidates, key)
		}
	}
	for _, key := range append(candidates, corev1.LabelTopologyZone) {
		if present[key] && key != corev1.LabelHostname {
			return key
		}
	}
	return ""
}

// windows returns the reservations that have not ended, the earliest first.
func (c *Cluster) windows() (windows []*Window) {
	for _, object := range c.objects.Reservations {
		spec := &object.Spec
		if spec.End == nil || spec.End.After(c.Now) {
			windows = append(windows, &Window{
				Name: object.Name, Start: spec.Start.Time, End: gang.TimeOf(spec.End), Active: !spec.Start.After(c.Now),
				Namespaces: spec.Namespaces, selector: spec.NodeSelector.AsSelector(),
			})
		}
	}
	slices.SortFunc(windows, func(a, b *Window) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Name, b.Name)) })
	return windows
}
