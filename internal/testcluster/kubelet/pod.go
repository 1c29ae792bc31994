package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// minGrace is what a container gets between SIGTERM and SIGKILL even with a grace period of 0.
const minGrace = 2 * time.Second

// stopCause is why a kubelet stops a pod.
type stopCause int

const (
	notStopped stopCause = iota
	deleted
	pastDeadline
	nodeShutdown
)

// podRun is the life of one pod on its node. It makes no requests.
type podRun struct {
	startTime time.Time
	// refusal is set if the pod was not admitted. Then it has no containers.
	refusal *refusal
	// inits and containers are in the order of the pod's spec.
	inits      []*container
	containers []*container

	// lastCrash is the value of the annotation Crash that has been acted on. crashesFromStart makes it act again and again.
	lastCrash        string
	crashesFromStart bool

	cause     stopCause
	sigtermAt time.Time
	// endedAt is set once no container runs or will run.
	endedAt time.Time
	// overran is set if the pod ended after its activeDeadlineSeconds, for whatever cause.
	overran bool
}

func newPodRun(pod *corev1.Pod, now time.Time) *podRun {
	r := &podRun{startTime: now}
	reason := "ContainerCreating"
	if len(pod.Spec.InitContainers) > 0 {
		reason = "PodInitializing"
	}
	for i := range pod.Spec.InitContainers {
		r.inits = append(r.inits, newContainer(&pod.Spec.InitContainers[i], reason))
	}
	for i := range pod.Spec.Containers {
		r.containers = append(r.containers, newContainer(&pod.Spec.Containers[i], reason))
	}
	return r
}

func (r *podRun) ended() bool { return !r.endedAt.IsZero() }

// stop sends SIGTERM. Only the first call counts.
func (r *podRun) stop(cause stopCause, now time.Time) {
	if r.cause == notStopped && !r.ended() {
		r.cause = cause
		r.sigtermAt = now
	}
}

// advance does all that is due.
func (r *podRun) advance(pod *corev1.Pod, absentImages sets.Set[string], clock *clock) {
	if r.ended() {
		return
	}
	if pod.DeletionTimestamp != nil {
		r.stop(deleted, clock.now)
	}
	if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil && clock.reached(apiTime(r.startTime).Add(seconds(*limit))) {
		r.overran = true
		r.stop(pastDeadline, clock.now)
	}
	if r.cause == notStopped {
		r.run(pod, absentImages, clock)
	} else if !isSlowToStop(pod) {
		r.terminate(pod, clock)
	}
}

func (r *podRun) run(pod *corev1.Pod, absentImages sets.Set[string], clock *clock) {
	if !clock.reached(r.startTime.Add(durationOf(pod, StartSeconds, 0))) || !r.initialize(pod, absentImages, clock) {
		return
	}
	if !r.containers[0].hasStarted() {
		_, r.crashesFromStart = codeOf(pod, Crash)
	}
	allDone := true
	for i, c := range r.containers {
		spec := &pod.Spec.Containers[i]
		if !c.running() && !c.done(pod.Spec.RestartPolicy) {
			c.tryStart(pod, spec, absentImages.Has(spec.Image), clock)
		}
		if r.exitUnasked(pod, i, clock) {
			clock.wakeAt(clock.now.Add(noticeTime))
		}
		allDone = allDone && c.done(pod.Spec.RestartPolicy)
	}
	if allDone {
		r.end(clock.now)
	}
}

// initialize starts the init containers in order, and reports whether all have started. All but sidecars complete at once.
func (r *podRun) initialize(pod *corev1.Pod, absentImages sets.Set[string], clock *clock) bool {
	for i, c := range r.inits {
		if c.hasStarted() {
			continue
		}
		spec := &pod.Spec.InitContainers[i]
		c.tryStart(pod, spec, absentImages.Has(spec.Image), clock)
		if !c.running() {
			return false
		}
		if sidecar := ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways; !sidecar {
			c.exit(0, clock.now)
			c.status.Ready = true
		}
	}
	return true
}

// exitUnasked ends the container with index i if it crashes or its sleep is over, and reports whether it did.
func (r *podRun) exitUnasked(pod *corev1.Pod, i int, clock *clock) bool {
	c := r.containers[i]
	if !c.running() {
		return false
	}
	if i == 0 {
		if code, crashes := r.takeCrash(pod); crashes {
			c.exit(code, clock.now)
			return true
		}
	}
	if duration, sleeps := sleepOf(&pod.Spec.Containers[i]); sleeps && clock.reached(c.startedAt.Add(duration)) {
		c.exit(0, c.startedAt.Add(duration))
		return true
	}
	return false
}

// takeCrash returns the code with which the first container, which runs, is to crash now.
func (r *podRun) takeCrash(pod *corev1.Pod) (code int32, crashes bool) {
	if code, loops := codeOf(pod, CrashLoop); loops {
		return code, true
	}
	code, found := codeOf(pod, Crash)
	isNew := pod.Annotations[Crash] != r.lastCrash
	r.lastCrash = pod.Annotations[Crash]
	r.crashesFromStart = r.crashesFromStart && found
	return code, found && (isNew || r.crashesFromStart)
}

// terminate ends the containers that have had their time since SIGTERM.
func (r *podRun) terminate(pod *corev1.Pod, clock *clock) {
	code, found := codeOf(pod, ExitCode)
	if !found {
		code = exitOnSIGTERM
	}
	takes := durationOf(pod, StopSeconds, 0)
	if grace := r.grace(pod); takes > grace {
		takes = grace
		code = exitOnSIGKILL
	}
	for i, c := range r.containers {
		if c.running() && clock.reached(r.sigtermAt.Add(takes)) {
			c.exit(code, clock.now)
		}
		r.exitUnasked(pod, i, clock)
	}
	if !slices.ContainsFunc(r.containers, (*container).running) {
		r.end(clock.now)
	}
}

// grace is that of the deletion. If the pod was being stopped before that, a deletion can only shorten it.
func (r *podRun) grace(pod *corev1.Pod) time.Duration {
	grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	if ofDeletion := pod.DeletionGracePeriodSeconds; ofDeletion != nil && (r.cause == deleted || *ofDeletion < grace) {
		grace = *ofDeletion
	}
	return max(seconds(grace), minGrace)
}

// end stops the sidecars, whose codes do not count.
func (r *podRun) end(now time.Time) {
	r.endedAt = now
	for _, c := range slices.Concat(r.inits, r.containers) {
		if c.running() {
			c.exit(0, now)
		}
		c.abandon()
	}
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
