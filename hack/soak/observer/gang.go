package observer

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// gang is one workload at one moment, with its groups and its pods. A plain pod is a gang of one.
// All its pods have one shape.
type gang struct {
	name      string
	namespace string
	team      *team
	shape
	demand
	settings
	past

	pods      []*corev1.Pod
	podGroups []*schedulingv1alpha1.PodGroup
	gangGroup *lockstepv1alpha1.GangGroup
	// stoppedGroups are not among the podGroups, since they count for nothing in scheduling.
	stoppedGroups []*schedulingv1alpha1.PodGroup
}

// shape is what each pod of a gang asks for, as admission has left it.
type shape struct {
	request  room
	priority int32
	// preempts is false for preemptionPolicy Never.
	preempts bool
	// apart is set if no two of the pods may share a node.
	apart bool
	// limit is the activeDeadlineSeconds that their user has given the pods, and grace their grace period.
	limit time.Duration
	grace time.Duration
	// finite is set if the pods exit by themselves.
	finite bool
}

// demand is what a workload wants at the moment.
type demand struct {
	kind string
	// minimum pods start together. It leaves out what has completed, and is 0 for a workload that is suspended or over.
	minimum int
	// wanted includes the surplus.
	wanted int
	// later is how many members of the minimum need not exist yet, because they have placeholders.
	later int
	// completed is how many pods of a Job have succeeded, or indexes have failed for good.
	completed int
	// firstIndex is the index of rank 0.
	firstIndex int
	// restartsForEver is set for the pods of a StatefulSet or a Deployment, and for a bare pod that always restarts.
	restartsForEver bool
	// updating is set while a rollout is unfinished, and surge is how many more pods that needs.
	updating bool
	surge    int
	// undefined is set while a hand-written group is missing.
	undefined bool
	// stoppedAs is the phase that the groups of a workload which is suspended or over must have, and otherwise empty.
	stoppedAs schedulingv1alpha1.Phase
	// deleted is set while the workload is being deleted.
	deleted bool
}

// settings come from the gang's template or its hand-written groups.
type settings struct {
	schedulingv1alpha1.Policy
	schedulingv1alpha1.Topology

	promise time.Duration
}

// past is what earlier moments tell of a gang.
type past struct {
	// reached is the minimum that this run has had bound, as far as the workload still wants it. A service keeps it from run to run.
	reached int
	// restarting is set from when no member is bound until that many are again.
	restarting bool
	// waitingSince is when the gang last began to wait for room, or zero if it does not wait.
	waitingSince time.Time
	// lastBind and lastDeparture are when a member last came to a node, and last gave its room back.
	lastBind      time.Time
	lastDeparture time.Time
	// hadGroup is set once the workload has had a PodGroup.
	hadGroup bool
}

func (g *gang) count(test func(*corev1.Pod) bool) int {
	n := 0
	for _, pod := range g.pods {
		if test(pod) {
			n++
		}
	}
	return n
}

func (g *gang) has(test func(*corev1.Pod) bool) bool { return slices.ContainsFunc(g.pods, test) }

// short returns how many bound members the minimum lacks.
func (g *gang) short() int { return max(g.minimum-g.count(active), 0) }

// absent returns how many pods the minimum lacks.
func (g *gang) absent() int { return max(g.minimum-g.count(live), 0) }

// lacking returns how many more pods the gang may want room for.
func (g *gang) lacking() int {
	return max(max(g.wanted, g.minimum)+g.surge-g.count(active), g.count(waits))
}

// gpus returns those of so many members.
func (g *gang) gpus(members int) int64 { return int64(members) * g.request.gpus }

// mayHaveSurplus is false if the gang can do without none of its bound members.
func (g *gang) mayHaveSurplus() bool { return g.count(active) > g.minimum-g.completed || g.updating }

// firstWaitingPod returns when the oldest pod that waits was created, rounded down to a second. It is zero if none waits.
func (g *gang) firstWaitingPod() time.Time {
	if i := slices.IndexFunc(g.pods, waits); i >= 0 {
		return g.pods[i].CreationTimestamp.Time
	}
	return time.Time{}
}

// broken is true of a running gang that has lost members.
func (g *gang) broken() bool { return !g.restarting && g.count(active) < g.reached }

func (g *gang) brokeWhileGrowing() bool { return g.broken() && g.reached < g.minimum }

// toStart returns how many members start the gang. A service that has run starts again with as many as it had, and grows afterwards.
func (g *gang) toStart() int { return cmp.Or(g.reached, g.minimum) }

// fewest returns the least number of members that the gang may need room for to get further.
func (g *gang) fewest() int {
	if g.has(active) || g.completed > 0 {
		return 1
	}
	return g.toStart()
}

// isService is the docs' word for a pod whose end no gang may wait for.
func (g *gang) isService() bool { return g.restartsForEver && !g.hasEnd() }

func (g *gang) hasEnd() bool { return g.limit > 0 || g.promise > 0 }

// hasEndOf is true of a bound pod whose end is known, if only from its Team's limit.
func (g *gang) hasEndOf(pod *corev1.Pod) bool { return g.hasEnd() || limitedByTeam(pod) }

// promotedAt is rounded down to a second, and zero for a gang that has not been promoted. The soak promotes only PodGroups.
func (g *gang) promotedAt() (at time.Time) {
	for _, group := range g.podGroups {
		at = latest(at, ptr.Deref(group.Status.PromotedAt, metav1.Time{}).Time)
	}
	return at
}

func (g *gang) mayBePromoted() bool { return !g.promotedAt().IsZero() }

// isSurelyPromoted is false once the gang has started, which may have used its promotion up.
func (g *gang) isSurelyPromoted() bool { return g.mayBePromoted() && g.lastBind.IsZero() }

// reserveAfter is negative for a gang that never ages.
func (g *gang) reserveAfter() time.Duration {
	if g.ReserveAfterSeconds == nil {
		return ReserveAfter
	}
	return seconds(g.ReserveAfterSeconds)
}

func (g *gang) rankOf(pod *corev1.Pod) int { return indexOf(pod) - g.firstIndex }

// segmentOf returns 0 for every rank of a gang that has no segments.
func (g *gang) segmentOf(rank int) int {
	if g.Segments == nil {
		return 0
	}
	return rank / int(g.Segments.Size)
}

// unbound returns the ranks of n members that have no node.
func (g *gang) unbound(n int) []int { return g.ranks(n, waits) }

// ranks returns those of n members: first of the pods that count, then of those that do not exist.
// They need not begin at 0, since a Job that is scaled down may delete any of its pods.
func (g *gang) ranks(n int, counts func(*corev1.Pod) bool) []int {
	var ranks []int
	for _, pod := range g.pods {
		if counts(pod) {
			ranks = append(ranks, g.rankOf(pod))
		}
	}
	slices.Sort(ranks)
	for rank := 0; len(ranks) < n; rank++ {
		if !g.has(func(pod *corev1.Pod) bool { return live(pod) && g.rankOf(pod) == rank }) {
			ranks = append(ranks, rank)
		}
	}
	return ranks[:n]
}

// next returns the ranks that have to find room for the gang to get further, or none if it does not wait for room.
// Where the docs leave a choice, it asks for more.
func (g *gang) next() []int {
	switch {
	case !g.has(waits) || g.undefined || g.minimum == 0:
		return nil
	case g.brokeWhileGrowing() && !g.has(func(pod *corev1.Pod) bool { return waits(pod) && g.rankOf(pod) < g.reached }):
		// The pods that wait are all growth, which takes no other index's place.
		return nil
	case g.short() == 0, g.broken() && g.Segments == nil:
		return g.unbound(1)
	case g.restarting && g.count(live)+g.later >= g.toStart():
		return g.unbound(g.toStart() - g.count(active))
	case g.absent() <= g.later:
		return g.unbound(g.short())
	}
	return nil
}

// schedulerStatus returns what the scheduler has published of the gang.
func (g *gang) schedulerStatus() schedulingv1alpha1.SchedulerStatus {
	if g.gangGroup != nil && g.gangGroup.Status.Scheduler != nil {
		return *g.gangGroup.Status.Scheduler
	}
	for _, group := range g.podGroups {
		if group.Status.Scheduler != nil {
			return *group.Status.Scheduler
		}
	}
	return schedulingv1alpha1.SchedulerStatus{}
}

// Each kind is read as the table "Kinds" of docs/workloads.md says.
const (
	kindPod         = "Pod"
	kindJob         = "Job"
	kindStatefulSet = "StatefulSet"
	kindDeployment  = "Deployment"
	// kindHandWritten stands for Jobs whose pods name a PodGroup.
	kindHandWritten = "PodGroup"
)

// read adds one of the workload's objects to the gang.
func (g *gang) read(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		g.readPod(o)
	case *batchv1.Job:
		g.readJob(o)
	case *appsv1.StatefulSet:
		g.readStatefulSet(o)
	case *appsv1.Deployment:
		g.readDeployment(o)
	case *lockstepv1alpha1.GangTemplate:
		g.readSettings(o.Spec.Policy, o.Spec.Topology, o.Spec.ExpectedRunSeconds)
	case *lockstepv1alpha1.GangGroup:
		g.gangGroup = o
	case *schedulingv1alpha1.PodGroup:
		if o.Spec.Workload != nil && o.Spec.Workload.Stopped != nil {
			g.stoppedGroups = append(g.stoppedGroups, o)
		} else {
			g.podGroups = append(g.podGroups, o)
		}
	}
}

func (g *gang) readPod(pod *corev1.Pod) {
	g.pods = append(g.pods, pod)
	if pod.Name != g.name {
		return
	}
	g.kind = kindPod
	g.restartsForEver = pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	if live(pod) {
		g.minimum = 1
		g.wanted = 1
	}
}

func (g *gang) readJob(job *batchv1.Job) {
	g.kind = kindJob
	if _, named := job.Spec.Template.Labels[schedulingv1alpha1.PodGroupLabel]; named {
		g.kind = kindHandWritten
	}
	// Indexes are listed as CPUs are, such as "1,3-5", and the API server has checked the list.
	failedIndexes, _ := cpuset.Parse(ptr.Deref(job.Status.FailedIndexes, ""))
	g.completed = int(job.Status.Succeeded) + failedIndexes.Size()
	g.deleted = job.DeletionTimestamp != nil
	g.stoppedAs = stopOf(job)
	if g.stoppedAs != "" {
		return
	}
	g.wanted += min(int(*job.Spec.Parallelism), int(*job.Spec.Completions)-g.completed)
	g.minimum = g.wanted
}

// stopOf returns the phase of a Job that is over or wants no pod, or "".
func stopOf(job *batchv1.Job) schedulingv1alpha1.Phase {
	says := func(types ...batchv1.JobConditionType) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type)
		})
	}
	switch {
	case says(batchv1.JobSuccessCriteriaMet, batchv1.JobComplete):
		return schedulingv1alpha1.PhaseFinished
	case says(batchv1.JobFailureTarget, batchv1.JobFailed):
		return schedulingv1alpha1.PhaseFailed
	case *job.Spec.Suspend, *job.Spec.Parallelism == 0:
		return schedulingv1alpha1.PhaseSuspended
	}
	return ""
}

func (g *gang) readStatefulSet(set *appsv1.StatefulSet) {
	g.readService(kindStatefulSet, set, *set.Spec.Replicas)
	if set.Spec.Ordinals != nil {
		g.firstIndex = int(set.Spec.Ordinals.Start)
	}
	if set.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement {
		g.later = g.minimum
	}
	g.updating = set.Status.CurrentRevision != set.Status.UpdateRevision
}

func (g *gang) readDeployment(deployment *appsv1.Deployment) {
	g.readService(kindDeployment, deployment, *deployment.Spec.Replicas)
	g.updating = deployment.Status.UpdatedReplicas < deployment.Status.Replicas
	if g.updating && deployment.Spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		g.surge = 1
	}
}

func (g *gang) readService(kind string, service metav1.Object, replicas int32) {
	g.kind = kind
	g.deleted = service.GetDeletionTimestamp() != nil
	if replicas == 0 {
		g.stoppedAs = schedulingv1alpha1.PhaseSuspended
	}
	g.minimum = int(replicas)
	g.wanted = int(replicas)
	g.restartsForEver = true
}

func (g *gang) readSettings(policy schedulingv1alpha1.Policy, topology *schedulingv1alpha1.Topology, expectedRunSeconds *int32) {
	g.Policy = policy
	g.Topology = ptr.Deref(topology, schedulingv1alpha1.Topology{})
	g.promise = seconds(expectedRunSeconds)
}

// readHandWrittenGroups comes last, because the groups overrule what the Jobs imply.
func (g *gang) readHandWrittenGroups() {
	if g.kind != kindHandWritten {
		return
	}
	expected := 1
	g.minimum = 0
	for _, group := range g.podGroups {
		g.minimum += int(group.Spec.MinMember)
		if group.Spec.Placeholder != nil {
			g.later += int(group.Spec.MinMember)
		}
		g.readSettings(group.Spec.Policy, group.Spec.Topology, group.Spec.ExpectedRunSeconds)
		if group.Spec.GangGroup != nil {
			expected = 0
		}
	}
	if group := g.gangGroup; group != nil {
		expected = len(group.Spec.PodGroups)
		g.readSettings(group.Spec.Policy, group.Spec.Topology, group.Spec.ExpectedRunSeconds)
	}
	g.undefined = len(g.podGroups) != expected
	if g.wanted == 0 {
		g.minimum = 0
	}
}
