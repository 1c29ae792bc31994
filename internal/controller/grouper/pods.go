package grouper

import (
	"maps"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// Pod is what the grouper needs to know about a pod. It is the same for most pods of a role.
type Pod struct {
	workload.Identity
	namespace string
	// template is the GangTemplate that it names, or "".
	template string
	// otherScheduler is the scheduler that it names, unless that is Lockstep.
	otherScheduler string
	priority       int32
	// overruled is the PodGroup of scheduling.k8s.io that it is in besides its workload's gang, or "".
	overruled string
	// controller is set if its identity has no kind, and bare if nothing has made it.
	controller workload.Controller
	bare       bool
}

// PodOf describes pod, and reports whether that needs groups from its workload. ours says whether it names one of Lockstep's profiles.
func PodOf(pod *corev1.Pod, ours bool) (Pod, bool) {
	if !source.IsDerived(pod) || gang.Ended(pod) || pod.DeletionTimestamp != nil {
		return Pod{}, false
	}
	p := Pod{Identity: workload.Identify(pod), namespace: pod.Namespace, template: workload.TemplateOf(pod.Labels), priority: gang.Priority(pod)}
	p.overruled = workload.OverruledGroupOf(pod)
	if p.Kind == "" {
		p.controller, p.bare = workload.ControllerOf(pod)
	}
	if !ours {
		p.otherScheduler = pod.Spec.SchedulerName
	}
	// Without the label, a member of Kubernetes' own PodGroup is the concern of the scheduler that it names.
	meantForLockstep := ours || p.template != ""
	return p, meantForLockstep
}

// Count counts a pod in or out. It ignores the zero handle.
func (g *Grouper) Count(pod unique.Handle[Pod], delta int) {
	if pod == (unique.Handle[Pod]{}) {
		return
	}
	p := pod.Value()
	key := gang.Ref{Kind: p.Kind, Namespace: p.namespace, Name: p.Name}
	if p.Kind == "" {
		key = keyOfUnknown(p.namespace, p.Name, p.UID)
	}
	firstOrLast := g.pods.add(key, p, delta)
	// Only for Kubernetes' own PodGroup does the number of pods matter.
	if firstOrLast || p.Kind == workload.NativeAPI.Kind {
		g.queue.Add(key)
	}
}

// podCounts counts the pods of each workload that have not ended and are not being deleted.
type podCounts struct {
	mu         sync.Mutex
	byWorkload map[gang.Ref]map[Pod]int
}

func newPodCounts() *podCounts { return &podCounts{byWorkload: map[gang.Ref]map[Pod]int{}} }

// add reports whether the first such pod has come, or the last has gone.
func (c *podCounts) add(key gang.Ref, pod Pod, delta int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := c.byWorkload[key]
	if counts == nil {
		counts = map[Pod]int{}
		c.byWorkload[key] = counts
	}
	before := counts[pod]
	counts[pod] += delta
	if counts[pod] == 0 {
		delete(counts, pod)
	}
	if len(counts) == 0 {
		delete(c.byWorkload, key)
	}
	return before == 0 || before+delta == 0
}

// naming returns the workloads of which some pod names a GangTemplate.
func (c *podCounts) naming(template cache.ObjectName) (keys []gang.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, counts := range c.byWorkload {
		if key.Namespace != template.Namespace {
			continue
		}
		for pod := range counts {
			if pod.template == template.Name {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (c *podCounts) of(key gang.Ref) map[Pod]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byWorkload[key])
}
