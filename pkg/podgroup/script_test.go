package podgroup

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

const testNamespace = "ns"

// world plays scripts against a tracker, on a clock that moves two seconds a step. Steps are separated by
// semicolons; each is a verb and its arguments. A pod's group is the first letter of its name,
// and its index is what follows a slash in it. There is one node.
type world struct {
	t          *testing.T
	now        time.Time
	options    Options
	tracker    *memberTracker
	podGroups  map[string]*schedulingv1alpha1.PodGroup
	gangGroups map[string]*lockstepv1alpha1.GangGroup
	pods       map[string]*corev1.Pod
	// blind is set while the tracker gets no watch events.
	blind bool
	// seen is the last version of each pod that the tracker got.
	seen   map[string]*corev1.Pod
	uids   int
	outage string
}

func play(t *testing.T, script string) *world {
	t.Helper()
	args, err := configv1.ParseArgs([]byte("memberLossPolicy: DeleteGroup"))
	if err != nil {
		t.Fatal(err)
	}
	w := &world{
		t: t, now: time.Unix(1e9, 0), pods: map[string]*corev1.Pod{}, seen: map[string]*corev1.Pod{},
		podGroups: map[string]*schedulingv1alpha1.PodGroup{}, gangGroups: map[string]*lockstepv1alpha1.GangGroup{},
		options: Options{SchedulerNames: []string{"lockstep"}, Args: args},
	}
	w.tracker = newMemberTracker(w.options.Args)
	w.play(script)
	return w
}

var podEdits = map[string]func(*corev1.Pod){
	"run":     func(p *corev1.Pod) { p.Status.Phase = corev1.PodRunning },
	"succeed": func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded },
	"kill":    func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} },
	"gate":    func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} },
	"foreign": func(p *corev1.Pod) { p.Spec.SchedulerName = "other" },
	"own": func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Name: "job", UID: "job", Controller: new(true)}}
	},
	"own-rerun": func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Name: "rerun", UID: "rerun", Controller: new(true)}}
	},
	"track": func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "job", UID: "job", Controller: new(true)}}
		p.Finalizers = []string{batchv1.JobTrackingFinalizer}
	},
	"refused": func(p *corev1.Pod) {
		p.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfnvidia.com/gpu", Message: "Pod was rejected: too few", Conditions: p.Status.Conditions}
	},
	"limit":      func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) },
	"team-limit": func(p *corev1.Pod) { *p = *gang.WithTeamLimit(p, "vision", time.Hour) },
	"time-out": func(p *corev1.Pod) {
		p.Status.Phase = corev1.PodFailed
		p.Status.Reason = "DeadlineExceeded"
	},
	"ready":      withCondition(corev1.PodReady, corev1.ConditionTrue, "", ""),
	"pulling":    waitingIn("ContainerCreating"),
	"pull-error": waitingIn("ErrImagePull"),
	"bad-image":  waitingIn("ImagePullBackOff"),
	"no-secret":  waitingIn("CreateContainerConfigError"),
	"crash":      waitingIn("CrashLoopBackOff"),
	"mark":       withCondition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable, "2 of 3 members fit"),
	"gpu":        withGPU,
	"evict":      evictedBy(rights.Preempted, testNamespace),
	"reclaim":    evictedBy(rights.Reclaimed, "other"),
	"overstay":   evictedBy(rights.Overstayed, "other"),
	"preempt":    withCondition(corev1.DisruptionTarget, corev1.ConditionTrue, corev1.PodReasonPreemptionByScheduler, "preempted by ns/urgent"),
}

// report stores what the scheduler would about the gang of member.
func (w *world) report(verb string, member *corev1.Pod) {
	status := map[string]*schedulingv1alpha1.SchedulerStatus{
		"no-room":     {Reason: "Unschedulable", Message: "2 of 3 members fit", UnplaceableMember: member.UID},
		"no-room-yet": {Reason: "Unschedulable", Message: "2 of 3 members fit"},
		"hold":        {Reason: "Reserving", Message: "holding room for 1 member"},
		"refuse":      {Reason: "SchedulerError", Message: "binding rejected"},
		"ramble":      {Reason: "Unschedulable", Message: strings.Repeat("é", 1024)},
	}[verb]
	if observed := w.observe(member.Name[:1]); observed.gangGroup != nil {
		observed.gangGroup.Status.Scheduler = status
	} else {
		observed.groups[0].podGroup.Status.Scheduler = status
	}
}

func waitingIn(reason string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Image: "trainer:v2", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
}

func withCondition(conditionType corev1.PodConditionType, status corev1.ConditionStatus, reason, message string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: conditionType, Status: status, Reason: reason, Message: message})
	}
}

// worldSteps are the steps that take no time of their own.
var worldSteps = map[string]func(*world, []string){
	"wait": func(w *world, args []string) { w.now = w.now.Add(time.Duration(w.number(args[0])) * time.Second) },
	"repair": func(w *world, args []string) {
		w.editSpec("a", func(spec *schedulingv1alpha1.PodGroupSpec) { spec.RepairSeconds = new(w.number(args[0])) })
	},
	"placeholder": func(w *world, args []string) {
		for _, name := range args {
			w.editSpec(name, func(spec *schedulingv1alpha1.PodGroupSpec) { spec.Placeholder = &schedulingv1alpha1.Placeholder{} })
		}
	},
	"workload":  (*world).setWorkload,
	"node-down": func(w *world, _ []string) { w.setOutage("is not ready") },
	"node-gone": func(w *world, _ []string) { w.setOutage(nodeDeleted) },
	"node-up":   func(w *world, _ []string) { w.setOutage("") },
}

func (w *world) setOutage(outage string) {
	w.outage = outage
	w.tracker.setOutage("node", outage)
}

func (w *world) editSpec(name string, change func(*schedulingv1alpha1.PodGroupSpec)) {
	pg := w.podGroup(name).DeepCopy()
	pg.Generation++
	change(&pg.Spec)
	w.podGroups[name] = pg
	w.tracker.setPodGroup(source.PodGroupRef(testNamespace, name), pg, w.now)
}

func (w *world) number(word string) int32 {
	n, err := strconv.ParseInt(word, 10, 32)
	w.must(err)
	return int32(n)
}

func (w *world) play(script string) {
	for step := range strings.SplitSeq(script, ";") {
		words := strings.Fields(step)
		verb := words[0]
		args := words[1:]
		if special := worldSteps[verb]; special != nil {
			special(w, args)
			continue
		}
		w.now = w.now.Add(2 * time.Second)
		switch verb {
		case "group": // name, minMember, and optionally the GangGroup that it names
			w.setGroup(args)
		case "ungroup":
			delete(w.podGroups, args[0])
			w.tracker.setPodGroup(source.PodGroupRef(testNamespace, args[0]), nil, w.now)
		case "no-room", "no-room-yet", "hold", "refuse", "ramble": // the scheduler's word on the gang of the named member
			w.report(verb, w.pods[args[0]])
		case "gang": // name, then PodGroups
			w.setGangGroup(args[0], args[1:])
		case "sync":
			w.sync()
		case "blind":
			w.blind = true
		case "relist":
			w.relist()
		case "restart":
			w.restart()
		default:
			for _, name := range args {
				w.act(verb, name)
			}
		}
	}
}

func (w *world) act(verb, name string) {
	switch verb {
	case "create":
		w.pods[name] = &corev1.Pod{
			ObjectMeta: w.meta(name),
			Spec:       corev1.PodSpec{SchedulerName: "lockstep"},
		}
		w.pods[name].Labels = map[string]string{schedulingv1alpha1.PodGroupLabel: name[:1]}
		if _, index, found := strings.Cut(name, "/"); found {
			w.pods[name].Labels[appsv1.PodIndexLabel] = index
		}
	case "stop": // with a grace period of a day
		w.edit(name, func(p *corev1.Pod) {
			p.DeletionTimestamp = new(metav1.NewTime(w.now.Add(24 * time.Hour)))
			p.DeletionGracePeriodSeconds = new(int64(24 * 60 * 60))
		})
	case "fail":
		w.edit(name, func(p *corev1.Pod) {
			p.Status.Phase = corev1.PodFailed
			p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(w.now)})
		})
	case "retry": // the container of a crash loop runs again
		w.edit(name, func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{
				RestartCount:         3,
				State:                corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(w.now)}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
			}}
		})
	case "bind":
		w.edit(name, func(p *corev1.Pod) {
			p.Spec.NodeName = "node"
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)}}
		})
	case "start":
		w.act("create", name)
		w.act("bind", name)
		w.act("run", name)
	case "launch": // as a Job's pod
		blind := w.blind
		w.blind = true
		w.act("create", name)
		w.act("own", name)
		w.blind = blind
		w.act("bind", name)
	case "finish":
		w.exit(name, 0, "Completed")
	case "oom":
		w.exit(name, 137, "OOMKilled")
	case "remove": // as delete, with the time of the deletion
		w.act("stop", name)
		delete(w.pods, name)
	case "delete":
		w.act("kill", name)
		delete(w.pods, name)
	case "unlabel":
		delete(w.pods, name)
	default:
		w.edit(name, podEdits[verb])
	}
	if !w.blind {
		w.deliver(name)
	}
}

func (w *world) edit(name string, change func(*corev1.Pod)) {
	w.pods[name] = w.pods[name].DeepCopy()
	change(w.pods[name])
}

func (w *world) deliver(name string) {
	old := w.seen[name]
	pod := w.pods[name]
	samePod := old != nil && pod != nil && pod.UID == old.UID
	if old != nil && !samePod {
		w.tracker.deleteMember(w.options.memberOf(old), w.now)
	}
	w.seen[name] = pod
	if pod != nil {
		stored := w.options.store(pod)
		w.tracker.setMember(stored.member, stored.facts, w.now)
	}
}

func (w *world) relist() {
	w.blind = false
	for _, pods := range []map[string]*corev1.Pod{w.pods, w.seen} {
		for name := range pods {
			w.deliver(name)
		}
	}
}

func (w *world) restart() {
	w.tracker = newMemberTracker(w.options.Args)
	w.seen = map[string]*corev1.Pod{}
	w.relist()
	w.setOutage(w.outage)
	for name, pg := range w.podGroups {
		w.tracker.setPodGroup(source.PodGroupRef(testNamespace, name), pg, w.now)
	}
	for name, gg := range w.gangGroups {
		w.tracker.setGangGroup(source.GangGroupRef(testNamespace, name), gg, w.now)
	}
	w.tracker.restoreFromStatus(w.now)
}

// sync writes every status, as a reconcile would.
func (w *world) sync() {
	for _, ref := range w.tracker.gangs() {
		observed := w.tracker.observe(ref, w.now)
		builder := statusBuilder{observed: observed, now: w.now}
		for _, group := range observed.groups {
			group.podGroup.Status = builder.podGroupStatus(group)
		}
		if observed.gangGroup != nil {
			observed.gangGroup.Status = builder.gangGroupStatus()
		}
	}
}

func (w *world) observe(podGroup string) *observedGang {
	return w.tracker.observe(w.tracker.catalog.GangOf(source.PodGroupRef(testNamespace, podGroup)).Root.Ref, w.now)
}

func (w *world) podGroup(name string) *schedulingv1alpha1.PodGroup { return w.podGroups[name] }

func (w *world) setGroup(args []string) {
	pg := &schedulingv1alpha1.PodGroup{ObjectMeta: w.meta(args[0])}
	if old := w.podGroup(args[0]); old != nil {
		pg = old.DeepCopy()
	}
	pg.Generation++
	pg.Spec.MinMember = w.number(args[1])
	if len(args) > 2 {
		pg.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: args[2]}
	}
	w.podGroups[pg.Name] = pg
	w.tracker.setPodGroup(source.PodGroupRef(testNamespace, pg.Name), pg, w.now)
}

func (w *world) setGangGroup(name string, podGroups []string) {
	gg := &lockstepv1alpha1.GangGroup{ObjectMeta: w.meta(name)}
	gg.Generation = 1
	for _, podGroup := range podGroups {
		gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
	}
	w.gangGroups[name] = gg
	w.tracker.setGangGroup(source.GangGroupRef(testNamespace, name), gg, w.now)
}

func (w *world) meta(name string) metav1.ObjectMeta {
	w.uids++
	return metav1.ObjectMeta{Namespace: testNamespace, Name: name, UID: types.UID(fmt.Sprint(w.uids)), CreationTimestamp: metav1.NewTime(w.now)}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
