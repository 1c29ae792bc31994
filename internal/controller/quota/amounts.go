package quota

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Limit is one resource of one ResourceQuota.
type Limit struct {
	Quota    string
	Resource corev1.ResourceName
}

// amounts are of the limits of one namespace. They may be negative.
type amounts map[Limit]resource.Quantity

// hardOf returns what the quotas allow. The API server goes by their status, and so does this.
func hardOf(quotas []*corev1.ResourceQuota) amounts {
	hard := amounts{}
	for _, quota := range quotas {
		for name, amount := range quota.Status.Hard {
			hard[Limit{quota.Name, name}] = amount
		}
	}
	return hard
}

// leftOf returns what the API server would still admit.
func leftOf(quotas []*corev1.ResourceQuota) amounts {
	used := amounts{}
	for _, quota := range quotas {
		for name, amount := range quota.Status.Used {
			used[Limit{quota.Name, name}] = amount
		}
	}
	return hardOf(quotas).minus(used)
}

func (a amounts) plus(b amounts) amounts { return a.plusTimes(b, 1) }

func (a amounts) minus(b amounts) amounts { return a.plusTimes(b, -1) }

func (a amounts) plusTimes(b amounts, n int) amounts {
	sum := amounts{}
	maps.Copy(sum, a)
	for limit, amount := range b {
		total := amount.DeepCopy()
		total.Mul(int64(n))
		total.Add(a[limit])
		sum[limit] = total
	}
	return sum
}

// beyond returns the limits of which a asks for more than room has, in order.
func (a amounts) beyond(room amounts) (limits []Limit) {
	for limit, amount := range a {
		if amount.Sign() > 0 && amount.Cmp(room[limit]) > 0 {
			limits = append(limits, limit)
		}
	}
	slices.SortFunc(limits, func(a, b Limit) int {
		return cmp.Or(cmp.Compare(a.Quota, b.Quota), cmp.Compare(a.Resource, b.Resource))
	})
	return limits
}

func (a amounts) fitsIn(room amounts) bool { return len(a.beyond(room)) == 0 }

// firstOf returns the first of the limits that a has some of.
func (a amounts) firstOf(limits []Limit) (Limit, bool) {
	for _, limit := range limits {
		if amount := a[limit]; amount.Sign() > 0 {
			return limit, true
		}
	}
	return Limit{}, false
}
