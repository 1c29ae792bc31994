package demand

import (
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	resourcelists "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/controller/quota"
	"github.com/lockstep-scheduler/lockstep/internal/quantities"
)

// MaxPerNamespace is how many demand pods the gangs of one namespace have at most.
const MaxPerNamespace = 5000

// allowance is how many more demand pods a tenant may have. Together they ask for no more than its quotas have left,
// so a tenant gets no nodes for pods that it could not create.
type allowance struct {
	pods   int
	quotas []*corev1.ResourceQuota
	// left has what each of the quotas has.
	left []corev1.ResourceList
}

func newAllowance(quotas []*corev1.ResourceQuota) *allowance {
	a := &allowance{pods: MaxPerNamespace, quotas: quotas}
	for _, q := range quotas {
		a.left = append(a.left, resourcelists.SubtractWithNonNegativeResult(q.Spec.Hard, q.Status.Used))
	}
	return a
}

// takeAll returns the batches of a request, or none if they do not all fit. Room for a part of a gang would only stand idle.
func (a *allowance) takeAll(r *request) []batch {
	trial := *a
	trial.left = slices.Clone(a.left)
	for _, b := range r.batches {
		if trial.take(b) < b.count {
			return nil
		}
	}
	*a = trial
	return r.batches
}

// takeSome returns as much of a request as fits. A quota counts a new member a moment before its gang does.
func (a *allowance) takeSome(r *request) []batch {
	batches := slices.Clone(r.batches)
	for i := range batches {
		batches[i].count = a.take(batches[i])
	}
	return batches
}

// take spends what as many pods of b need as fit, and returns their number.
func (a *allowance) take(b batch) int {
	n := min(b.count, a.pods)
	charges := make([]corev1.ResourceList, len(a.quotas))
	for i, q := range a.quotas {
		if b.charged != nil {
			charges[i] = quota.Charge(q, b.charged)
			n = timesWithin(charges[i], a.left[i], n)
		}
	}
	for i, charge := range charges {
		a.left[i] = resourcelists.Subtract(a.left[i], quantities.Times(charge, n))
	}
	a.pods -= n
	return n
}

// timesWithin returns how often charge fits into left, up to most.
func timesWithin(charge, left corev1.ResourceList, most int) int {
	return sort.Search(most, func(n int) bool {
		fits, _ := resourcelists.LessThanOrEqual(quantities.Times(charge, n+1), left)
		return !fits
	})
}
