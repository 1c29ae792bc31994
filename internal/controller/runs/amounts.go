package runs

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// maxKinds is the most kinds of device that a status may have.
	maxKinds = 32
	// maxAmount is the most that one member or claim counts for. No sum of such amounts overflows.
	maxAmount = 1_000_000_000
	// maxName is the length of the longest valid name: that of a DeviceClass, as a resource.
	maxName = 2 * validation.DNS1123SubdomainMaxLength
)

// counts are numbers of devices, by the name of their resource.
type counts map[corev1.ResourceName]int64

// amounts are counts that never change and can be compared. Equal ones share their memory. The zero value has none.
type amounts struct {
	first unique.Handle[amount]
}

type amount struct {
	name corev1.ResourceName
	n    int64
	rest amounts
}

func amountsOf(c counts) (a amounts) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if c[name] > 0 && len(name) <= maxName {
			a = amounts{unique.Make(amount{name: name, n: min(c[name], maxAmount), rest: a})}
		}
	}
	return a
}

// devicesAmong returns the devices that some lists of resources have together.
func devicesAmong(lists ...corev1.ResourceList) amounts {
	c := counts{}
	for _, list := range lists {
		for name, quantity := range list {
			switch {
			case !gang.IsDevice(name), quantity.Sign() <= 0:
			case quantity.CmpInt64(maxAmount) > 0:
				c[name] += maxAmount
			default:
				c[name] += quantity.Value()
			}
		}
	}
	return amountsOf(c)
}

func (a amounts) all() iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) {
		for rest := a; rest != (amounts{}); {
			next := rest.first.Value()
			if !yield(next.name, next.n) {
				return
			}
			rest = next.rest
		}
	}
}

func (c counts) add(a amounts, times int) {
	for name, n := range a.all() {
		addTo(c, name, n*int64(times))
	}
}

// addTo keeps no entry that is zero.
func addTo[K comparable, N int | int64](m map[K]N, key K, delta N) {
	m[key] += delta
	if m[key] == 0 {
		delete(m, key)
	}
}

// bounded drops the kinds that a status has no room for, which are the last by name.
func bounded(devices schedulingv1alpha1.DeviceCounts) schedulingv1alpha1.DeviceCounts {
	if len(devices) == 0 {
		return nil
	}
	if len(devices) > maxKinds {
		for _, kind := range slices.Sorted(maps.Keys(devices))[maxKinds:] {
			delete(devices, kind)
		}
	}
	return devices
}

// describe returns words such as "16 nvidia.com/gpu".
func describe(devices schedulingv1alpha1.DeviceCounts) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(devices)) {
		parts = append(parts, fmt.Sprintf("%d %s", devices[kind], kind))
	}
	return gang.Truncate(strings.Join(parts, ", "))
}
