// Package amount is the planner's arithmetic on resources. It counts as kube-scheduler does: in whole numbers, and CPU in thousandths.
package amount

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// Amount is so much of one resource.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// List has at most one amount of each resource, in the order of their names. It is a slice and not a map,
// because a plan reads one for every node. No method changes it.
type List []Amount

func byName(a, b Amount) int { return cmp.Compare(a.Name, b.Name) }

// RequestedBy returns all that a pod takes some of, its place among a node's pods included.
func RequestedBy(pod fwk.PodInfo) List {
	var l List
	names := sets.KeySet(pod.CalculateResource().Resource.GetScalarResources())
	names.Insert(corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods)
	for _, name := range sets.List(names) {
		l = append(l, Amount{name, TakenBy(pod, name)})
	}
	return l.Positive()
}

// FromResourceList converts the API's form.
func FromResourceList(resources corev1.ResourceList) List {
	var l List
	for name, quantity := range resources {
		l = append(l, Amount{name, FromQuantity(name, quantity)})
	}
	slices.SortFunc(l, byName)
	return l
}

// ResourceList converts to the API's form.
func (l List) ResourceList() corev1.ResourceList {
	resources := corev1.ResourceList{}
	for _, a := range l {
		resources[a.Name] = ToQuantity(a.Name, a.Value)
	}
	return resources
}

// Of returns the amount of one resource, which is 0 if the list has none.
func (l List) Of(name corev1.ResourceName) int64 {
	for _, a := range l {
		if a.Name == name {
			return a.Value
		}
	}
	return 0
}

// Plus returns l with other added so many times, which may be a negative number.
func (l List) Plus(other List, times int) List {
	sum := slices.Clone(l)
	for _, a := range other {
		i, found := slices.BinarySearchFunc(sum, a, byName)
		if !found {
			sum = slices.Insert(sum, i, Amount{Name: a.Name})
		}
		sum[i].Value += a.Value * int64(times)
	}
	return sum
}

// Less returns l with what taken says subtracted from each of its resources. It leaves out those of which nothing remains.
func (l List) Less(taken func(corev1.ResourceName) int64) List {
	var rest List
	for _, a := range l {
		if value := a.Value - taken(a.Name); value > 0 {
			rest = append(rest, Amount{a.Name, value})
		}
	}
	return rest
}

// Least returns the smaller amount of each resource that both lists have some of.
func (l List) Least(other List) List {
	var least List
	for _, a := range l {
		least = append(least, Amount{a.Name, min(a.Value, other.Of(a.Name))})
	}
	return least.Positive()
}

// Where returns the amounts that match.
func (l List) Where(match func(Amount) bool) List {
	return slices.DeleteFunc(slices.Clone(l), func(a Amount) bool { return !match(a) })
}

// Positive returns the amounts that are greater than 0.
func (l List) Positive() List {
	return l.Where(func(a Amount) bool { return a.Value > 0 })
}

// AnyNegative reports whether some amount is below 0.
func (l List) AnyNegative() bool {
	return slices.ContainsFunc(l, func(a Amount) bool { return a.Value < 0 })
}
