package segment

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// A set of surplus that lacks members waits for so long after its latest. Nothing but time tells a short segment
// from one whose pods are still being made.
const (
	// briefly is for a set that may well be as large as it will get.
	briefly = 10 * time.Second
	// patiently is for a segment with a gap in the ranks, which a workload leaves only if it has shrunk in the middle.
	patiently = 2 * time.Minute
)

// Incomplete describes the sets of surplus that are left out of a tree, because some of their members have yet to come.
type Incomplete struct {
	// Message is about the first of them, and is empty if there is none.
	Message string
	// Until, unless zero, is when the first of them stops waiting.
	Until time.Time
}

// set is members that are of use only together: a segment, or one step of a group's surplus.
type set struct {
	*plan.Part
	name string
	// size is how many members it has when it is full, and lacks how many of those do not exist.
	size, lacks int
	// patience is how long it waits for them, or 0 if it is of no use without them.
	patience time.Duration
}

// keepWhole makes a set start together or not at all. In a gang's minimum, all members do anyway.
func (c *cutter) keepWhole(s set) {
	switch c.request.Min {
	case plan.AnyMember:
		s.Whole = true
		if s.lacks > 0 && s.Size() > 0 {
			c.awaitRest(s)
		}
	case plan.AllOrElseAny:
		c.moveWhole(s.Part, s.lacks)
	case plan.AllMembers:
	}
}

// awaitRest takes the members of a set of surplus out of the tree for as long as more are expected.
func (c *cutter) awaitRest(s set) {
	var latest time.Time
	for _, leaf := range s.Leaves() {
		if len(leaf.Bound) > 0 || c.groups[leaf.Group].Staggered {
			s.patience = briefly
		}
		for _, member := range leaf.Members {
			latest = gang.Latest(latest, member.Arrival)
		}
	}
	if s.patience > 0 {
		until := latest.Add(s.patience)
		if !c.request.Now.Before(until) {
			s.MayGrowBy = s.lacks
			return
		}
		c.incomplete.Until = gang.Earliest(c.incomplete.Until, until)
	}
	if c.incomplete.Message == "" {
		c.incomplete.Message = fmt.Sprintf("%s starts together, and has %d of %d members so far", s.name, s.size-s.lacks, s.size)
	}
	for _, leaf := range s.Leaves() {
		leaf.Members = nil
	}
}

// moveLostDomains finds the groups under part that require a domain and have lost all their members.
func (c *cutter) moveLostDomains(part *plan.Part) {
	for _, child := range part.Children {
		c.moveLostDomains(child)
	}
	if part.Topology.Required != "" && part.Segment == "" {
		c.moveWhole(part, gang.MaxMembers)
	}
}

// moveWhole is for replacements. If part has lost all its members, they start only where there is room for the rest too, of which
// it lacks at most so many. They cannot wait for the rest, because an ordered StatefulSet makes each pod once the one before it is ready.
func (c *cutter) moveWhole(part *plan.Part, lacks int) {
	if part.Pinned() {
		return
	}
	part.Whole = true
	for _, leaf := range part.Leaves() {
		group := c.groups[leaf.Group]
		n := min(lacks, group.Missing)
		if n <= 0 || len(leaf.Members) == 0 {
			continue
		}
		lacks -= n
		group.Missing -= n
		absent := c.absentLike(leaf.Members[0].Pod, n)
		if leaf == part {
			part.Members = slices.Concat(part.Members, absent)
		} else {
			part.Children = append(part.Children, &plan.Part{Group: leaf.Group, Members: absent})
		}
	}
}

// absentLike makes up n replacements that ask for as much as pod does. Each would have claims of its own, so it asks for
// the number of pod's devices in their place.
func (c *cutter) absentLike(pod *corev1.Pod, n int) []plan.Candidate {
	sample := *dra.Uncounted(pod)
	sample.Status = corev1.PodStatus{}
	sample.Spec.ResourceClaims = nil
	sample.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
	devices := corev1.ResourceList{}
	for name, count := range pod.Spec.Overhead {
		if gang.IsDevice(name) {
			devices[name] = count
		}
	}
	if len(devices) > 0 {
		sample.Spec.Containers = append(slices.Clip(pod.Spec.Containers), corev1.Container{Resources: corev1.ResourceRequirements{Requests: devices}})
	}
	shape := gang.ShapeOf(&sample)
	absent := make([]plan.Candidate, n)
	for i := range absent {
		c.madeUp++
		made := sample
		made.UID = types.UID(fmt.Sprint(pod.UID, "/absent-", c.madeUp))
		absent[i] = plan.Candidate{Pod: &made, Shape: shape, HeldAs: hold.Repair}
	}
	return absent
}
