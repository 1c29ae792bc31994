package share

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// largest bounds what one pod or node counts for, so that no sum overflows.
const largest = 1 << 36

// Countless is what a node has of DRA devices that several claims can share, or that other nodes reach too.
const Countless = 1 << 30

// Amount is a number of devices of one resource, or thousandths of a CPU.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Amounts has at most one amount of each resource and none of zero, in the order of their names. No exported method changes it.
type Amounts []Amount

// AmountsOf returns the devices and the CPUs in a list. No other resource is shared out.
func AmountsOf(list corev1.ResourceList) (amounts Amounts) {
	for name, quantity := range list {
		switch {
		case name == corev1.ResourceCPU:
			amounts.add(name, bounded(quantity, resource.Milli))
		case gang.IsDevice(name):
			amounts.add(name, bounded(quantity, 0))
		}
	}
	return amounts
}

func bounded(quantity resource.Quantity, scale resource.Scale) int64 {
	if quantity.Cmp(*resource.NewScaledQuantity(largest, scale)) > 0 {
		return largest
	}
	return max(quantity.ScaledValue(scale), 0)
}

// RequestedBy returns the devices and the CPUs that pod asks for.
func RequestedBy(pod *corev1.Pod) Amounts { return AmountsOf(gang.Requests(pod)) }

// Claim is a ResourceClaim, with those of its devices that are not among the requests of its pods.
type Claim struct {
	UID     types.UID
	Amounts Amounts
}

// SameClaims reports whether two lists of one pod's claims add the same devices.
func SameClaims(a, b []Claim) bool {
	sum := func(claims []Claim) (all Amounts) {
		for _, claim := range claims {
			all.addAll(claim.Amounts, 1)
		}
		return all
	}
	return slices.Equal(sum(a), sum(b))
}

// Of returns the amount of one resource.
func (a Amounts) Of(name corev1.ResourceName) int64 {
	for i := range a {
		if a[i].Name == name {
			return a[i].Value
		}
	}
	return 0
}

// HasDevices reports whether there is anything but CPUs.
func (a Amounts) HasDevices() bool { return len(a) > 1 || (len(a) == 1 && !a[0].isCPU()) }

func (a Amount) isCPU() bool { return a.Name == corev1.ResourceCPU }

// Plus returns the sum of a and so many times other.
func (a Amounts) Plus(other Amounts, times int) Amounts {
	sum := slices.Clone(a)
	sum.addAll(other, int64(times))
	return sum
}

// AtLeast returns the greater of a and other for each resource.
func (a Amounts) AtLeast(other Amounts) Amounts {
	most := slices.Clone(a)
	for _, amount := range other {
		most.add(amount.Name, max(amount.Value-a.Of(amount.Name), 0))
	}
	return most
}

// withClassesResolved returns one pod's amounts, in which each class has the name that its devices are counted under.
// A placeholder knows its devices by their class only, which may stand for an extended resource. A pod whose devices
// have been counted has them under both names.
func (a Amounts) withClassesResolved(resourceOf func(class string) corev1.ResourceName) Amounts {
	resolved := a
	for _, amount := range a {
		if class, isClass := strings.CutPrefix(string(amount.Name), resourcev1.ResourceDeviceClassPrefix); isClass {
			resolved = resolved.Plus(Amounts{amount}, -1).AtLeast(Amounts{{resourceOf(class), amount.Value}})
		}
	}
	return resolved
}

func (a *Amounts) addAll(other Amounts, times int64) {
	for _, amount := range other {
		a.add(amount.Name, times*amount.Value)
	}
}

func (a *Amounts) add(name corev1.ResourceName, n int64) {
	i, found := slices.BinarySearchFunc(*a, name, func(amount Amount, name corev1.ResourceName) int { return cmp.Compare(amount.Name, name) })
	switch {
	case n == 0:
	case !found:
		*a = slices.Insert(*a, i, Amount{name, n})
	case (*a)[i].Value+n == 0:
		*a = slices.Delete(*a, i, i+1)
	default:
		(*a)[i].Value += n
	}
}
