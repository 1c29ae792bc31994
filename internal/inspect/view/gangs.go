package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// root is what a GangGroup, and a PodGroup that is in none, have in common.
type root struct {
	kind       string
	meta       *metav1.ObjectMeta
	workload   *schedulingv1alpha1.Workload
	podGroups  []*schedulingv1alpha1.PodGroup
	phase      schedulingv1alpha1.Phase
	conditions []metav1.Condition
	waiting    *schedulingv1alpha1.WaitingStatus
	runs       *schedulingv1alpha1.RunsStatus
	scheduler  *schedulingv1alpha1.SchedulerStatus
	promotedAt *metav1.Time
	// observedGeneration is that of the spec which the status describes.
	observedGeneration int64
	// expectedRunSeconds is the GangGroup's own promise, or nil.
	expectedRunSeconds *int32
}

func rootOfPodGroup(pg *schedulingv1alpha1.PodGroup) root {
	status := &pg.Status
	return root{
		kind: source.KindPodGroup, meta: &pg.ObjectMeta, workload: pg.Spec.Workload, podGroups: []*schedulingv1alpha1.PodGroup{pg},
		phase: status.Phase, conditions: status.Conditions, waiting: &status.WaitingStatus, runs: &status.RunsStatus, scheduler: status.Scheduler,
		observedGeneration: status.ObservedGeneration,
	}
}

func rootOfGangGroup(gg *lockstepv1alpha1.GangGroup) root {
	status := &gg.Status
	return root{
		kind: source.KindGangGroup, meta: &gg.ObjectMeta, workload: gg.Spec.Workload, expectedRunSeconds: gg.Spec.ExpectedRunSeconds,
		phase: status.Phase, conditions: status.Conditions, waiting: &status.WaitingStatus, runs: &status.RunsStatus, scheduler: status.Scheduler,
		promotedAt: status.PromotedAt, observedGeneration: status.ObservedGeneration,
	}
}

// addGangs makes a job of each GangGroup, and of each PodGroup that none lists.
func (c *Cluster) addGangs() {
	podGroups := make(map[gang.Ref]*schedulingv1alpha1.PodGroup, len(c.objects.PodGroups))
	for _, pg := range c.objects.PodGroups {
		podGroups[source.PodGroupRef(pg.Namespace, pg.Name)] = pg
	}
	roots := make([]root, 0, len(c.objects.GangGroups)+len(podGroups))
	listed := sets.New[*schedulingv1alpha1.PodGroup]()
	for _, gg := range c.objects.GangGroups {
		r := rootOfGangGroup(gg)
		for _, reference := range gg.Spec.PodGroups {
			if pg := podGroups[source.PodGroupRef(gg.Namespace, reference.Name)]; pg != nil {
				r.podGroups = append(r.podGroups, pg)
				listed.Insert(pg)
			}
		}
		roots = append(roots, r)
	}
	for _, pg := range podGroups {
		if !listed.Has(pg) {
			roots = append(roots, rootOfPodGroup(pg))
		}
	}
	for _, r := range withoutFormerClusters(roots) {
		c.addGang(r)
	}
}

// withoutFormerClusters leaves out the stopped gangs of a RayJob that later ones have followed. The controller is about to move their runs and delete them.
func withoutFormerClusters(roots []root) []root {
	type job struct{ namespace, name, part string }
	jobOf := func(r root) job { return job{r.meta.Namespace, r.workload.Name, r.workload.Part} }
	isOfRayJob := func(r root) bool { return r.workload != nil && r.workload.Kind == workload.RayJobKind }
	byJob := map[job][]source.Root{}
	for _, r := range roots {
		if isOfRayJob(r) {
			byJob[jobOf(r)] = append(byJob[jobOf(r)], source.NewRoot(r.kind, r.meta, r.workload))
		}
	}
	return slices.DeleteFunc(roots, func(r root) bool {
		return isOfRayJob(r) && r.workload.Stopped != nil && slices.MaxFunc(byJob[jobOf(r)], source.Root.Compare).Name != r.meta.Name
	})
}

func (c *Cluster) addGang(r root) {
	job := &Job{
		Namespace:  r.meta.Namespace,
		Kind:       r.kind,
		Name:       r.meta.Name,
		Object:     Object{Kind: r.kind, Name: r.meta.Name, UID: r.meta.UID},
		Team:       c.teamOf[r.meta.Namespace],
		Since:      r.meta.CreationTimestamp.Time,
		Priority:   r.waiting.Priority,
		Controller: metav1.GetControllerOfNoCopy(r.meta),
	}
	if r.workload != nil {
		job.Kind = r.workload.Kind
		job.Name = r.workload.Name
		job.Part = r.workload.Part
	}
	promotedAt := gang.TimeOf(r.promotedAt)
	if r.promotedAt != nil {
		job.PromotedGroups = []Object{job.Object}
	}
	for _, pg := range r.podGroups {
		if pg.Status.PromotedAt != nil {
			promotedAt = gang.Latest(promotedAt, pg.Status.PromotedAt.Time)
			job.PromotedGroups = append(job.PromotedGroups, Object{Kind: source.KindPodGroup, Name: pg.Name, UID: pg.UID})
		}
		c.byUID[pg.UID] = job
		c.byGroup[source.PodGroupRef(pg.Namespace, pg.Name)] = job
	}
	if s := r.scheduler; s != nil {
		job.Guarantee = s.Guarantee
		job.HeldNodes = s.HeldNodes
		job.HeldNodeCount = s.HeldNodeCount
		job.Loans = s.Loans
	}
	c.takeRuns(job, r)
	job.takeState(r)
	if job.State == Running {
		c.takePresentSize(job, r)
	}
	job.Promoted = job.State == Waiting && job.keepsPromotion(promotedAt)
	c.byGroup[gang.Ref{Kind: r.kind, Namespace: job.Namespace, Name: r.meta.Name}] = job
	c.add(job)
}

func (c *Cluster) takeRuns(job *Job, r root) {
	for i := range r.runs.Runs {
		stored := &r.runs.Runs[i]
		run := Run{
			Queued:          stored.QueuedTime.Time,
			Started:         gang.TimeOf(stored.StartTime),
			Ended:           gang.TimeOf(stored.EndTime),
			Pods:            stored.Members,
			PodsWithDevices: stored.MembersWithDevices,
			Devices:         c.underOneName(nil, stored.Devices),
			LimitSeconds:    stored.LimitSeconds,
			User:            stored.User,
			Reason:          stored.Reason,
			Message:         stored.Message,
		}
		if stored.EvictedFor != nil {
			run.EvictedFor = new(otherOf(*stored.EvictedFor))
		}
		job.Runs = append(job.Runs, run)
	}
	if last := job.LastRun(); last != nil {
		job.Pods = last.Pods
		job.Devices = last.Devices
		job.LimitSeconds = last.LimitSeconds
		job.User = last.User
		job.Since = gang.Latest(last.Queued, gang.Latest(last.Started, last.Ended))
	}
}

// takePresentSize replaces the most that the run has had by what it has now.
func (c *Cluster) takePresentSize(job *Job, r root) {
	job.Devices = c.underOneName(nil, r.runs.DevicesInUse)
	job.Awaited = c.underOneName(nil, r.runs.DevicesAwaited)
	job.Pods = 0
	for _, pg := range r.podGroups {
		job.Pods += pg.Status.Scheduled - pg.Status.Succeeded
	}
}

// LastRun returns the latest run, or nil.
func (j *Job) LastRun() *Run {
	if len(j.Runs) == 0 {
		return nil
	}
	return &j.Runs[len(j.Runs)-1]
}

// keepsPromotion reports whether a promotion still counts. It lasts for one start, and over evictions.
func (j *Job) keepsPromotion(promotedAt time.Time) bool {
	for _, run := range j.Runs {
		if run.Ended.After(promotedAt) && run.EvictedFor == nil {
			return false
		}
	}
	return !promotedAt.IsZero()
}

func otherOf(reference schedulingv1alpha1.Reference) Other {
	other := Other{Kind: reference.Kind, UID: reference.UID, Namespace: reference.Namespace}
	if reference.Name != "" {
		other.Title = strings.ToLower(reference.Kind) + "/" + reference.Name
	}
	return other
}

func (j *Job) takeState(r root) {
	last := j.LastRun()
	isOpen := last != nil && last.Ended.IsZero()
	j.Stop = source.StopOf(r.workload)
	// For a moment after a stop, the status still has the pods that have ended with it.
	isJustStopped := j.Stop != nil && r.observedGeneration != r.meta.Generation
	switch {
	case isOpen && !last.Started.IsZero() && !isJustStopped:
		j.State = Running
		j.takeEnd(r)
		j.takeTrouble(r)
	case j.Stop != nil:
		j.State = State(j.Stop.Reason)
		j.Message = j.Stop.Message
		j.Since = cmp.Or(gang.TimeOf(j.Stop.Time), j.Since)
	case isOpen, r.phase == "":
		j.State = Waiting
		j.takeWait(r)
	case r.phase == schedulingv1alpha1.PhaseFinished:
		j.State = Succeeded
	case r.phase == schedulingv1alpha1.PhaseFailed && r.workload != nil:
		j.State = Idle
		j.Message = "its pods have failed, and it may make new ones"
	case r.phase == schedulingv1alpha1.PhaseFailed:
		j.State = Failed
	default:
		j.State = Idle
		j.takeWait(r)
	}
}

// takeWait says what the gang waits for.
func (j *Job) takeWait(r root) {
	if scheduled := meta.FindStatusCondition(r.conditions, schedulingv1alpha1.ConditionScheduled); scheduled != nil && scheduled.Status != metav1.ConditionTrue {
		j.Reason = scheduled.Reason
		j.Message = scheduled.Message
	}
	j.Position = r.waiting.QueuePosition
	j.LatestStart = gang.TimeOf(r.waiting.ExpectedStartTime)
	for _, blocker := range r.waiting.BlockedBy {
		j.BlockedBy = append(j.BlockedBy, otherOf(blocker))
	}
}

// takeTrouble says what is wrong with a gang that runs, if anything is. It may wait for a replacement, or to grow.
func (j *Job) takeTrouble(r root) {
	if j.Stop != nil {
		j.Reason = ReasonPodsLeft
		return
	}
	j.takeWait(r)
	if slices.ContainsFunc(r.podGroups, grows) {
		j.Reason = ReasonGrowing
	}
	if degraded := meta.FindStatusCondition(r.conditions, schedulingv1alpha1.ConditionDegraded); degraded != nil && degraded.Status == metav1.ConditionTrue {
		j.Reason = degraded.Reason
		j.Message = cmp.Or(j.Message, degraded.Message)
	}
}

// grows is true of a group whose minimum has been raised above what it has had.
func grows(pg *schedulingv1alpha1.PodGroup) bool {
	return pg.Status.ReachedMinimum > 0 && pg.Spec.MinMember > pg.Status.ReachedMinimum
}

// takeEnd says when the pods of the run that is under way will have ended, by their limit or the gang's promises.
func (j *Job) takeEnd(r root) {
	run := &r.runs.Runs[len(r.runs.Runs)-1]
	if run.LimitSeconds > 0 {
		j.EndsBy = cmp.Or(run.LastBindTime, run.StartTime).Add(Seconds(run.LimitSeconds))
	}
	if promised := r.promisedEnd(run.StartTime.Time); !promised.IsZero() && (j.EndsBy.IsZero() || promised.Before(j.EndsBy)) {
		j.EndsBy = promised
		j.EndIsPromised = true
	}
}

// promisedEnd returns zero if the gang promises nothing.
func (r root) promisedEnd(start time.Time) (end time.Time) {
	promise := r.expectedRunSeconds
	var latestEnd time.Time
	allHaveEnds := true
	for _, pg := range r.podGroups {
		promise = cmp.Or(promise, pg.Spec.ExpectedRunSeconds)
		latestEnd = gang.Latest(latestEnd, gang.TimeOf(pg.Spec.ExpectedEndTime))
		allHaveEnds = allHaveEnds && pg.Spec.ExpectedEndTime != nil
	}
	if seconds := ptr.Deref(promise, 0); seconds > 0 {
		end = start.Add(Seconds(int64(seconds)))
	}
	if allHaveEnds {
		end = gang.Earliest(end, latestEnd)
	}
	return end
}
