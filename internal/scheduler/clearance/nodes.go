// Package clearance works out how far the nodes of each NodeReservation are clear, as its status.
package clearance

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Nodes knows when the pods on each node end. It is not safe for concurrent use.
type Nodes struct {
	// busy has no node without a pod that counts.
	busy map[string]*node
}

type node struct {
	pods map[types.UID]load
	// byNamespace sums the pods up, and total all of them. They have to be made again while byNamespace is nil.
	byNamespace []load
	total       load
}

// load says when some pods end. Its zero value stands for none.
type load struct {
	// namespace is set if all are in one.
	namespace string
	// first and last are the earliest and the latest of the ends that are known.
	first, last time.Time
	unlimited   bool
}

func (l *load) add(other *load) {
	l.first = gang.Earliest(l.first, other.first)
	l.last = gang.Latest(l.last, other.last)
	l.unlimited = l.unlimited || other.unlimited
}

func (l *load) isEmpty() bool { return !l.unlimited && l.last.IsZero() }

// NewNodes returns nodes without pods.
func NewNodes() *Nodes { return &Nodes{busy: map[string]*node{}} }

// SetPod records a pod as it is now.
func (ns *Nodes) SetPod(pod *corev1.Pod) {
	// No reservation keeps a DaemonSet off, but one that has devices is somebody's work.
	comesWithNode := gang.Permanent(pod) && !gang.HasDevices(pod)
	if pod.Spec.NodeName == "" || gang.Ended(pod) || comesWithNode {
		ns.DeletePod(pod)
		return
	}
	n := ns.busy[pod.Spec.NodeName]
	if n == nil {
		n = &node{pods: map[types.UID]load{}}
		ns.busy[pod.Spec.NodeName] = n
	}
	end := gang.LimitedEnd(pod)
	if l := (load{namespace: pod.Namespace, first: end, last: end, unlimited: end.IsZero()}); l != n.pods[pod.UID] {
		n.pods[pod.UID] = l
		n.byNamespace = nil
	}
}

// DeletePod forgets a pod.
func (ns *Nodes) DeletePod(pod *corev1.Pod) {
	n := ns.busy[pod.Spec.NodeName]
	if n == nil {
		return
	}
	if _, counted := n.pods[pod.UID]; counted {
		delete(n.pods, pod.UID)
		n.byNamespace = nil
	}
	if len(n.pods) == 0 {
		delete(ns.busy, pod.Spec.NodeName)
	}
}

// loadOn sums up the pods on a node, but for those of some namespaces.
func (ns *Nodes) loadOn(name string, except sets.Set[string]) (sum load) {
	n := ns.busy[name]
	if n == nil {
		return load{}
	}
	if n.byNamespace == nil {
		n.sumUp()
	}
	if len(except) == 0 {
		return n.total
	}
	for i := range n.byNamespace {
		if l := &n.byNamespace[i]; !except.Has(l.namespace) {
			sum.add(l)
		}
	}
	return sum
}

func (n *node) sumUp() {
	n.total = load{}
	positions := map[string]int{}
	for _, l := range n.pods {
		n.total.add(&l)
		if i, found := positions[l.namespace]; found {
			n.byNamespace[i].add(&l)
			continue
		}
		positions[l.namespace] = len(n.byNamespace)
		n.byNamespace = append(n.byNamespace, l)
	}
}
