package view

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// usesByNode returns the nodes on which some job has or holds the resource, with UsedBy, HeldFor and InUse filled in.
func (c *Cluster) usesByNode(resource string) map[string]*NodeUse {
	nodes := map[string]*NodeUse{}
	node := func(name string) *NodeUse {
		if nodes[name] == nil {
			nodes[name] = &NodeUse{Name: name}
		}
		return nodes[name]
	}
	borrowers := sets.New[types.UID]()
	for _, job := range c.Queue() {
		for _, loan := range job.Loans {
			borrowers.Insert(loan.Borrower.UID)
		}
		for _, held := range job.HeldNodes {
			if devices := c.underOneName(nil, held.Devices)[resource]; devices > 0 {
				n := node(held.Name)
				n.HeldFor = withUse(n.HeldFor, job, devices, false)
				n.occupied = max(n.occupied, min(c.underOneName(nil, held.Occupied)[resource], devices))
			}
		}
	}
	for _, pod := range c.objects.BoundPods {
		devices := c.devicesOf(pod)[resource]
		if devices == 0 {
			continue
		}
		n := node(pod.Node)
		n.InUse += devices
		n.UsedBy = withUse(n.UsedBy, c.JobWith(pod), devices, borrowers.Has(pod.UID))
	}
	for _, n := range nodes {
		slices.SortFunc(n.UsedBy, largestFirst)
		slices.SortFunc(n.HeldFor, largestFirst)
	}
	return nodes
}

func withUse(uses []Use, job *Job, devices int64, borrowed bool) []Use {
	i := slices.IndexFunc(uses, func(use Use) bool { return use.UID == job.Object.UID })
	if i < 0 {
		i = len(uses)
		uses = append(uses, Use{UID: job.Object.UID, Namespace: job.Namespace, Title: job.Title(), Owner: job.Owner()})
	}
	uses[i].Devices += devices
	uses[i].Borrowed = uses[i].Borrowed || borrowed
	return uses
}

func largestFirst(a, b Use) int {
	return cmp.Or(cmp.Compare(b.Devices, a.Devices), cmp.Compare(a.Title, b.Title), cmp.Compare(a.UID, b.UID))
}
