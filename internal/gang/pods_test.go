package gang_test

import (
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// cluster plays scripts of what the API server shows of a gang's pods. Steps are separated by semicolons, and each is a verb
// and some pods. A pod's group is the first letter of its name. Only the verb wait moves the clock, by so many seconds.
type cluster struct {
	gang.Gang
	now  time.Time
	pods map[string]*corev1.Pod
	// blind is set while the gang is told of no change.
	blind bool
}

func newCluster(minMembers ...int) *cluster {
	return &cluster{Gang: newGang(minMembers...), now: epoch, pods: map[string]*corev1.Pod{}}
}

func (c *cluster) play(script string) *cluster {
	for step := range strings.SplitSeq(script, ";") {
		words := strings.Fields(step)
		switch words[0] {
		case "wait":
			seconds, _ := strconv.Atoi(words[1])
			c.now = c.now.Add(time.Duration(seconds) * time.Second)
		case "blind":
			c.blind = true
		default:
			for _, name := range words[1:] {
				c.act(words[0], name)
			}
		}
	}
	return c
}

func (c *cluster) act(verb, name string) {
	if verb == "gone" {
		delete(c.pods, name)
		c.Groups[name[0]-'a'].Members.Delete(types.UID(name))
		return
	}
	if c.pods[name] == nil {
		c.pods[name] = newPod(name, c.now, onNode("node"))
		c.pods[name].Status.StartTime = new(metav1.NewTime(c.now))
		setReady(c.pods[name], corev1.ConditionFalse, c.now)
	}
	podSteps[verb](c.pods[name], c.now)
	if !c.blind {
		c.SetMember(new(memberOf(c.pods[name])))
	}
}

func memberOf(pod *corev1.Pod) gang.Member {
	return gang.MemberOf(pod, gang.Ref{Kind: "PodGroup", Name: pod.Name[:1]}, true)
}

// restarted returns the gang as a process sees it that lists the pods now, and finds stored in each status.
func (c *cluster) restarted(stored gang.Run) gang.Gang {
	g := gang.New(c.Definition, func(gang.Ref) *gang.Members { return &gang.Members{} })
	for _, pod := range c.pods {
		g.SetMember(new(memberOf(pod)))
	}
	g.RestoreRun(func(gang.Ref) gang.StoredRun { return gang.StoredRun{Run: stored} })
	return g
}

var podSteps = map[string]func(*corev1.Pod, time.Time){
	"bind":    func(*corev1.Pod, time.Time) {},
	"owned":   func(p *corev1.Pod, _ time.Time) { ownByJob(p, "job") },
	"job":     func(p *corev1.Pod, _ time.Time) { trackByJob(p, "job") },
	"own-job": func(p *corev1.Pod, _ time.Time) { trackByJob(p, p.UID+"-job") },
	"third-try": func(p *corev1.Pod, _ time.Time) {
		p.Annotations = map[string]string{batchv1.JobIndexFailureCountAnnotation: "1", batchv1.JobIndexIgnoredFailureCountAnnotation: "1"}
	},
	"countless-tries": func(p *corev1.Pod, _ time.Time) {
		p.Annotations = map[string]string{batchv1.JobIndexFailureCountAnnotation: "99999999999999999999"}
	},
	"untrack": func(p *corev1.Pod, _ time.Time) { p.Finalizers = nil },
	"preempt": func(p *corev1.Pod, _ time.Time) {
		p.Status.Conditions = append(p.Status.Conditions,
			corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler})
	},
	"kill": func(p *corev1.Pod, now time.Time) {
		p.DeletionTimestamp = new(metav1.NewTime(now.Add(30 * time.Second)))
		p.DeletionGracePeriodSeconds = new(int64(30))
	},
	"fail":    endIn(corev1.PodFailed),
	"succeed": endIn(corev1.PodSucceeded),
	"ready": func(p *corev1.Pod, now time.Time) {
		p.Status.ContainerStatuses = nil
		setReady(p, corev1.ConditionTrue, now)
	},
	"pulling":   waitFor("ContainerCreating"),
	"bad-image": waitFor("ImagePullBackOff"),
	"no-secret": waitFor("CreateContainerConfigError"),
	"crash":     waitFor("CrashLoopBackOff"),
	"retry": func(p *corev1.Pod, now time.Time) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{runningAgain(2, time.Second, now)}
	},
}

func ownByJob(p *corev1.Pod, job types.UID) {
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: string(job), UID: job, Controller: new(true)}}
}

func trackByJob(p *corev1.Pod, job types.UID) {
	ownByJob(p, job)
	p.Labels = map[string]string{batchv1.ControllerUidLabel: string(job)}
	p.Finalizers = []string{batchv1.JobTrackingFinalizer}
}

// setReady keeps the Ready condition first.
func setReady(p *corev1.Pod, status corev1.ConditionStatus, now time.Time) {
	if len(p.Status.Conditions) == 0 {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady}}
	}
	if ready := &p.Status.Conditions[0]; ready.Status != status {
		ready.Status = status
		ready.LastTransitionTime = metav1.NewTime(now)
	}
}

func endIn(phase corev1.PodPhase) func(*corev1.Pod, time.Time) {
	return func(p *corev1.Pod, now time.Time) {
		p.Status.Phase = phase
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(now)},
		}}}
	}
}

func waitFor(reason string) func(*corev1.Pod, time.Time) {
	return func(p *corev1.Pod, now time.Time) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{waiting(reason)}
		setReady(p, corev1.ConditionFalse, now)
	}
}

func waiting(reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
}

func endedRun(exitCode int32, length time.Duration, now time.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: exitCode, StartedAt: metav1.NewTime(now.Add(-length)), FinishedAt: metav1.NewTime(now),
	}}
}

func runningAgain(restarts int32, lastRun time.Duration, now time.Time) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		RestartCount:         restarts,
		State:                corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}},
		LastTerminationState: endedRun(1, lastRun, now),
	}
}
