package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Share is what a Team has of one of its entries, or what a namespace has of a kind of device that no such entry covers.
type Share struct {
	// Team is empty for a namespace that no Team lists, and if the caller may not read Teams.
	Team       string   `json:"team,omitempty"`
	Namespaces []string `json:"namespaces"`
	Resource   string   `json:"resource"`
	// NodeSelector is that of the Team's entry.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Guaranteed and Max are nil where there is no entry, or no ceiling.
	Guaranteed *int64 `json:"guaranteed,omitempty"`
	Max        *int32 `json:"max,omitempty"`
	InUse      int64  `json:"inUse"`
	// Over is the part of InUse that others can reclaim.
	Over    int64 `json:"over"`
	Waiting int64 `json:"waiting"`
	// State is empty if no guarantee is known to apply.
	State schedulingv1alpha1.Guarantee `json:"state,omitempty"`
	// Problems are the messages of the Team's conditions.
	Problems []string `json:"problems,omitempty"`
}

// Owner names the Team, or else the namespace.
func (s *Share) Owner() string { return cmp.Or(s.Team, strings.Join(s.Namespaces, ",")) }

// Owner names the job's Team, or else its namespace, which then shares the cluster as a team would.
func (j *Job) Owner() string { return cmp.Or(j.Team, j.Namespace) }

type shareKey struct{ team, namespace, resource string }

// Shares returns who has how many devices: the Teams by name, and then the namespaces that none lists.
// A Team's numbers are the scheduler's. All others are summed from the jobs that the caller can see.
func (c *Cluster) Shares() (shares []Share) {
	summed := c.sumJobs()
	for _, team := range c.objects.Teams {
		for i, status := range team.Status.Devices {
			shares = append(shares, shareOf(team, i))
			resource := gang.DeviceKind(corev1.ResourceName(status.Resource))
			delete(summed, shareKey{team: team.Name, resource: cmp.Or(c.objects.ExtendedNames[resource], resource)})
		}
	}
	for _, share := range summed {
		slices.Sort(share.Namespaces)
		shares = append(shares, *share)
	}
	slices.SortStableFunc(shares, func(a, b Share) int {
		if (a.Team == "") != (b.Team == "") {
			return cmp.Compare(b.Team, a.Team)
		}
		return cmp.Or(cmp.Compare(a.Owner(), b.Owner()), cmp.Compare(a.Resource, b.Resource))
	})
	return shares
}

func shareOf(team *lockstepv1alpha1.Team, entry int) Share {
	status := &team.Status.Devices[entry]
	share := Share{
		Team:         team.Name,
		Namespaces:   team.Spec.Namespaces,
		Resource:     status.Resource,
		NodeSelector: maps.Clone(status.NodeSelector),
		Guaranteed:   &status.Guaranteed,
		InUse:        status.InUse,
		Over:         status.Over,
		Waiting:      status.Waiting,
		State:        schedulingv1alpha1.GuaranteeWithin,
	}
	if status.Over > 0 {
		share.State = schedulingv1alpha1.GuaranteeOver
	}
	if entry < len(team.Spec.Devices) {
		share.Max = team.Spec.Devices[entry].Max
	}
	for _, condition := range team.Status.Conditions {
		if condition.Status == metav1.ConditionTrue {
			share.Problems = append(share.Problems, condition.Message)
		}
	}
	return share
}

// sumJobs adds up the jobs by their Team, or else their namespace.
func (c *Cluster) sumJobs() map[shareKey]*Share {
	sums := map[shareKey]*Share{}
	for _, job := range c.Queue() {
		key := shareKey{team: job.Team}
		if job.Team == "" {
			key.namespace = job.Namespace
		}
		for resource, n := range job.Devices {
			key.resource = resource
			if sums[key] == nil {
				sums[key] = &Share{Team: job.Team, Resource: resource}
			}
			sums[key].add(job, n)
			sums[key].Waiting += job.Awaited[resource]
		}
	}
	return sums
}

func (s *Share) add(job *Job, devices int64) {
	if !slices.Contains(s.Namespaces, job.Namespace) {
		s.Namespaces = append(s.Namespaces, job.Namespace)
	}
	if job.State == Waiting {
		s.Waiting += devices
		return
	}
	s.InUse += devices
	if job.Guarantee == schedulingv1alpha1.GuaranteeOver {
		s.Over += devices
		s.State = job.Guarantee
	}
	s.State = cmp.Or(s.State, job.Guarantee)
}
