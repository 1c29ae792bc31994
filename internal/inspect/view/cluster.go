package view

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Cluster is what one user can see of a cluster at one moment. It never changes, so goroutines may share it.
type Cluster struct {
	Now    time.Time
	Access Access
	// Jobs has those that run, the oldest first, then those that wait, in the order of the line, then all others, the latest first.
	Jobs []*Job

	objects *Objects
	// teamOf maps namespaces to the Teams that have them.
	teamOf map[string]string
	claims map[types.NamespacedName]*Claim
	// byUID has each job under the UIDs of all its groups, or of its pod. byGroup has it under their names.
	byUID   map[types.UID]*Job
	byGroup map[gang.Ref]*Job
}

// New works out the jobs. It takes time in proportion to the groups and the plain pods.
func New(objects *Objects, now time.Time) *Cluster {
	c := &Cluster{
		Now:     now,
		Access:  objects.Access,
		objects: objects,
		teamOf:  teamsByNamespace(objects.Teams),
		claims:  map[types.NamespacedName]*Claim{},
		byUID:   map[types.UID]*Job{},
		byGroup: map[gang.Ref]*Job{},
	}
	for _, claim := range objects.Claims {
		c.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	c.addGangs()
	for _, pod := range objects.PlainPods {
		if pod.Group == "" && len(pod.Devices)+len(pod.Claims) > 0 {
			c.add(c.jobOfPod(pod))
		}
	}
	for _, job := range c.Jobs {
		c.nameOthers(job)
	}
	c.order()
	return c
}

// teamsByNamespace gives a namespace that two Teams list to the older.
func teamsByNamespace(teams []*lockstepv1alpha1.Team) map[string]string {
	byAge := slices.SortedFunc(slices.Values(teams), func(a, b *lockstepv1alpha1.Team) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	teamOf := map[string]string{}
	for _, team := range slices.Backward(byAge) {
		for _, namespace := range team.Spec.Namespaces {
			teamOf[namespace] = team.Name
		}
	}
	return teamOf
}

func (c *Cluster) add(job *Job) {
	c.Jobs = append(c.Jobs, job)
	c.byUID[job.Object.UID] = job
}

// Job returns the job that has a group or a plain pod of that UID, or nil.
func (c *Cluster) Job(uid types.UID) *Job { return c.byUID[uid] }

// JobOfGroup returns the job that has a PodGroup or a GangGroup of that name, or nil.
func (c *Cluster) JobOfGroup(kind, namespace, name string) *Job {
	return c.byGroup[gang.Ref{Kind: kind, Namespace: namespace, Name: name}]
}

// MayRead reports whether the caller was not refused a resource, such as nodes or teams.
func (c *Cluster) MayRead(resource string) bool { return !slices.Contains(c.Access.Denied, resource) }

// devicesOf counts a pod's extended resources and its claims. A claim that another pod had first is left out.
func (c *Cluster) devicesOf(pod *Pod) (devices DeviceCounts) {
	devices = c.underOneName(devices, pod.Devices)
	for _, name := range pod.Claims {
		claim := c.claims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
		if claim != nil && cmp.Or(claim.FirstUser, pod.UID) == pod.UID {
			devices = c.underOneName(devices, claim.Devices)
		}
	}
	return devices
}

// underOneName adds more to sum, which may be nil. A DeviceClass that has an extendedResourceName counts under that.
func (c *Cluster) underOneName(sum, more DeviceCounts) DeviceCounts {
	for resource, n := range more {
		sum = plus(sum, cmp.Or(c.objects.ExtendedNames[resource], resource), n)
	}
	return sum
}
