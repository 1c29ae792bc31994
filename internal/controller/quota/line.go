package quota

import (
	"cmp"
	"math"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// contender is the Jobs of one gang that lacks pods. They are suspended and resumed together.
type contender struct {
	// jobs has the oldest first, and short those of them that lack pods.
	jobs, short []*job
	priority    int32
	// pods counts those that the Jobs have. held is what they count for, and missing what the others of the minimum would.
	pods          int
	held, missing amounts
	// started is set if a member has a node.
	started bool
	// stalled is set if it has lately had its turn, and made no pods.
	stalled bool
}

func (c *contender) uid() types.UID { return c.jobs[0].meta.UID }

// movable reports whether Lockstep may suspend c, or keep it so.
func (c *contender) movable() bool {
	return !c.started && !slices.ContainsFunc(c.jobs, func(j *job) bool { return j.control != available && j.control != taken })
}

func (c *contender) suspended() bool {
	return c.movable() && slices.ContainsFunc(c.jobs, func(j *job) bool { return j.control == taken })
}

// namespace is what the caches hold of one namespace.
type namespace struct {
	jobs           []*job
	podGroups      []*schedulingv1alpha1.PodGroup
	classes        []*schedulingv1.PriorityClass
	schedulerNames []string
}

// needsCensus reports whether a Job is marked, or seems to lack pods that its gang needs. It is false of most namespaces most of the time.
func (n *namespace) needsCensus() bool {
	groups := n.groupsByName()
	return slices.ContainsFunc(n.jobs, func(j *job) bool {
		group := groups[j.group]
		lacksPods := j.active < j.wanted
		needsPods := j.labelled
		if group != nil {
			needsPods = group.Status.Members-group.Status.Failed-group.Status.Succeeded < minimumOf(group)
		}
		isShort := lacksPods && needsPods
		return isShort || j.control == taken || j.control == contested
	})
}

// minimumOf takes a group that has its minMember from a GangTemplate to need all pods, for as long as it says that it lacks some.
func minimumOf(pg *schedulingv1alpha1.PodGroup) int32 {
	scheduled := meta.FindStatusCondition(pg.Status.Conditions, schedulingv1alpha1.ConditionScheduled)
	if pg.Spec.MinMember == 0 && scheduled != nil && scheduled.Reason == schedulingv1alpha1.ReasonWaitingForMembers {
		return math.MaxInt32
	}
	return max(pg.Spec.MinMember, 1)
}

func (n *namespace) groupsByName() map[string]*schedulingv1alpha1.PodGroup {
	groups := map[string]*schedulingv1alpha1.PodGroup{}
	for _, pg := range n.podGroups {
		if source.LivePodGroup(pg) != nil {
			groups[pg.Name] = pg
		}
	}
	return groups
}

// line returns the gangs whose Jobs lack pods that a quota counts: first those that have started, then by priority, then by age.
func (n *namespace) line(pods *census) (line []*contender) {
	groups := n.groupsByName()
	gangOf := func(group string) gang.Ref {
		if pg := groups[group]; pg != nil && pg.Spec.GangGroup != nil {
			return source.GangGroupRef("", pg.Spec.GangGroup.Name)
		}
		return source.PodGroupRef("", group)
	}
	// lacking is how many more members each group needs, and started holds the gangs that have one on a node.
	lacking := map[string]int{}
	for name, pg := range groups {
		lacking[name] = int(minimumOf(pg))
	}
	started := map[gang.Ref]bool{}
	for name, members := range pods.byGroup {
		if groups[name] != nil {
			lacking[name] -= members.count
		}
		started[gangOf(name)] = started[gangOf(name)] || members.started
	}

	byGang := map[gang.Ref]*contender{}
	for _, j := range slices.SortedFunc(slices.Values(n.jobs), byAge) {
		own := ptr.Deref(pods.byController[j.meta.UID], podSet{})
		next, isOurs := n.nextPodOf(j, own)
		if !isOurs {
			continue
		}
		key := gangOf(next.group)
		c := byGang[key]
		if c == nil {
			c = &contender{priority: math.MaxInt32, started: started[key]}
			byGang[key] = c
			line = append(line, c)
		}
		missing := max(j.wanted-own.count, 0)
		if most, known := lacking[next.group]; known {
			missing = min(missing, max(most, 0))
			lacking[next.group] -= missing
		}
		c.add(j, own, next.priority, amounts{}.plusTimes(next.demand.against(pods.quotas), missing))
	}
	line = slices.DeleteFunc(line, func(c *contender) bool { return len(c.short) == 0 })
	slices.SortStableFunc(line, func(a, b *contender) int { return cmp.Compare(b.rank(), a.rank()) })
	return line
}

func (c *contender) add(j *job, own podSet, priority int32, missing amounts) {
	c.jobs = append(c.jobs, j)
	c.priority = min(c.priority, priority)
	c.pods += own.count
	c.held = c.held.plus(own.used)
	c.started = c.started || own.started
	if !missing.fitsIn(nil) {
		c.short = append(c.short, j)
		c.missing = c.missing.plus(missing)
	}
}

// rank puts a gang that has started above every priority: its members stand idle on their nodes until it is whole.
func (c *contender) rank() int64 {
	if c.started {
		return math.MaxInt64
	}
	return int64(c.priority)
}

func byAge(a, b *job) int {
	return cmp.Or(a.meta.CreationTimestamp.Compare(b.meta.CreationTimestamp.Time), cmp.Compare(a.meta.Name, b.meta.Name))
}

// nextPod is the pod that a Job would make next.
type nextPod struct {
	group    string
	priority int32
	demand   demand
}

// nextPodOf goes by one of the Job's pods, which shows what admission adds, and else by its template.
// It reports whether the Job makes members for Lockstep.
func (n *namespace) nextPodOf(j *job, own podSet) (nextPod, bool) {
	if j.wanted <= 0 {
		return nextPod{}, false
	}
	if pod := own.sample; pod != nil {
		group, isMember := source.GroupOf(pod)
		return nextPod{group.Name, gang.Priority(pod), demandOf(pod)}, isMember && slices.Contains(n.schedulerNames, pod.Spec.SchedulerName)
	}
	next := nextPod{group: j.group, demand: j.demand}
	for _, class := range n.classes {
		isDefault := class.GlobalDefault && j.demand.priorityClass == ""
		if isDefault || class.Name == j.demand.priorityClass {
			next.priority = class.Value
			next.demand.priorityClass = class.Name
		}
	}
	isOurs := j.labelled && slices.Contains(n.schedulerNames, j.scheduler)
	return next, isOurs || j.control == taken
}
