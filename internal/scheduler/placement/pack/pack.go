// Package pack orders nodes so that devices stay together: whole nodes stay free for the gangs that need them,
// and the processors of nodes with devices stay free for the pods that use those.
package pack

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
)

// Demand is what packing needs to know about a pod.
type Demand struct {
	devices amount.List
}

// DemandOf describes a pod.
func DemandOf(pod fwk.PodInfo) Demand {
	d := Demand{}
	for name, count := range pod.CalculateResource().Resource.GetScalarResources() {
		if count > 0 && gang.IsDevice(name) {
			d.devices = d.devices.Plus(amount.List{{Name: name, Value: count}}, 1)
		}
	}
	return d
}

// AsksForDevices reports whether the pod asks for an extended resource, or for DRA devices that are counted as one.
func (d Demand) AsksForDevices() bool { return len(d.devices) > 0 }

// Usage is how a node's devices are used, as far as that concerns one demand.
type Usage struct {
	// unwanted counts the types of device that the node has and the pod does not ask for.
	unwanted int
	// used is the share that is taken of the devices that the pod asks for.
	used float64
	free int64
	// lastEnd is when the last pod that has some of them ends. It is zero if that is not known.
	lastEnd time.Time
}

// EndFunc returns when a pod that has a node will have ended, or zero if that is not known.
type EndFunc func(*corev1.Pod) time.Time

// UsageOf looks at one node.
func (d Demand) UsageOf(node fwk.NodeInfo, endOf EndFunc) Usage {
	u := Usage{unwanted: d.unwantedOn(node)}
	if !d.AsksForDevices() {
		return u
	}
	for _, wanted := range d.devices {
		has := node.GetAllocatable().GetScalarResources()[wanted.Name]
		taken := node.GetRequested().GetScalarResources()[wanted.Name]
		u.used += float64(taken) / float64(max(has, 1))
		u.free += max(has-taken, 0)
	}
	for _, info := range node.GetPods() {
		if !d.competesWith(info) {
			continue
		}
		end := endOf(info.GetPod())
		if end.IsZero() {
			u.lastEnd = time.Time{}
			break
		}
		u.lastEnd = gang.Latest(u.lastEnd, end)
	}
	return u
}

func (d Demand) unwantedOn(node fwk.NodeInfo) (n int) {
	for name, count := range node.GetAllocatable().GetScalarResources() {
		if count > 0 && gang.IsDevice(name) && d.devices.Of(name) == 0 {
			n++
		}
	}
	return n
}

func (d Demand) competesWith(pod fwk.PodInfo) bool {
	return slices.ContainsFunc(d.devices, func(wanted amount.Amount) bool {
		return pod.CalculateResource().Resource.GetScalarResources()[wanted.Name] > 0
	})
}

// Promising reports whether node is of the sort that packing looks for: one without devices for a pod that asks for
// none, and otherwise one whose devices are partly in use. It is much cheaper than a comparison.
func (d Demand) Promising(node fwk.NodeInfo) bool {
	if !d.AsksForDevices() {
		return d.unwantedOn(node) == 0
	}
	return !slices.ContainsFunc(d.devices, func(wanted amount.Amount) bool { return node.GetRequested().GetScalarResources()[wanted.Name] == 0 }) && d.hasRoomOn(node)
}

func (d Demand) hasRoomOn(node fwk.NodeInfo) bool {
	return !slices.ContainsFunc(d.devices, func(wanted amount.Amount) bool {
		return node.GetRequested().GetScalarResources()[wanted.Name]+wanted.Value > node.GetAllocatable().GetScalarResources()[wanted.Name]
	})
}

// Fit is how well a pod suits a node. Its fields are compared in order, and less is better.
type Fit struct {
	// opens is 1 if none of the node's devices is in use yet.
	opens int
	// prolongs is by how much the pod would outlast the others there. A node whose pods end together comes free as a whole.
	prolongs time.Duration
	spare    float64
	free     int64
	unwanted int
}

// FitFor returns the fit of a pod that ends by the given time. That is zero if it is not known, and the fullest node is then the best.
func (u Usage) FitFor(endsBy time.Time) Fit {
	fit := Fit{spare: -u.used, free: u.free, unwanted: u.unwanted}
	switch {
	case u.used == 0:
		fit.opens = 1
	case !endsBy.IsZero() && !u.lastEnd.IsZero():
		fit.prolongs = max(endsBy.Sub(u.lastEnd), 0)
	}
	return fit
}

// Choice is all that is known for or against a node.
type Choice struct {
	// Preference is the score for what the pod itself prefers, such as a node affinity. It goes before packing.
	Preference int64
	Fit        Fit
	// Turn is that of the node's domain in a [Filling].
	Turn int
	// Score is the profile's total. It decides between nodes that are otherwise equal.
	Score int64
}

// Compare is negative if c is the better choice, and positive if other is.
func (c *Choice) Compare(other *Choice) int {
	a := &c.Fit
	b := &other.Fit
	switch {
	case c.Preference != other.Preference:
		return cmp.Compare(other.Preference, c.Preference)
	case *a == *b:
		return cmp.Or(cmp.Compare(c.Turn, other.Turn), cmp.Compare(other.Score, c.Score))
	}
	return cmp.Or(cmp.Compare(a.opens, b.opens), cmp.Compare(a.prolongs, b.prolongs), cmp.Compare(a.spare, b.spare),
		cmp.Compare(a.free, b.free), cmp.Compare(a.unwanted, b.unwanted))
}
