package podgroup

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const testNamespace = "ns"

// world plays scripts against a witness, on a clock that moves two seconds a step. Steps are separated by
// semicolons; each is a verb and its arguments. A pod's group is the first letter of its name.
type world struct {
	t       *testing.T
	now     time.Time
	options Options
	catalog catalog
	witness *witness
	pods    map[string]*corev1.Pod
	// blind is set while the witness gets no events.
	blind bool
	// seen is the last version of each pod that the witness got.
	seen map[string]*corev1.Pod
	uids int
}

func play(t *testing.T, script string) *world {
	t.Helper()
	args, err := configv1.ParseArgs([]byte("memberLossPolicy: DeleteGroup"))
	if err != nil {
		t.Fatal(err)
	}
	w := &world{
		t: t, now: time.Unix(1e9, 0), catalog: newCatalog(), pods: map[string]*corev1.Pod{}, seen: map[string]*corev1.Pod{},
		options: Options{SchedulerNames: []string{"lockstep"}, Args: args},
	}
	w.witness = newWitness(w.catalog, w.options)
	w.play(script)
	return w
}

var podEdits = map[string]func(*corev1.Pod){
	"run":     func(p *corev1.Pod) { p.Status.Phase = corev1.PodRunning },
	"succeed": func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded },
	"fail":    func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed },
	"kill":    func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} },
	"gate":    func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} },
	"foreign": func(p *corev1.Pod) { p.Spec.SchedulerName = "other" },
	"own": func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Name: "job", UID: "job", Controller: new(true)}}
	},
	"no-room":  withCondition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable, "2 of 3 members fit"),
	"hold":     withCondition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable, "holding room for 1 member"),
	"refuse":   withCondition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonSchedulerError, "binding rejected"),
	"preempt":  withCondition(corev1.DisruptionTarget, corev1.ConditionTrue, corev1.PodReasonPreemptionByScheduler, "preempted by ns/urgent"),
	"ramble":   withCondition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable, strings.Repeat("é", 40_000)),
	"nominate": func(p *corev1.Pod) { p.Status.NominatedNodeName = "node" },
}

func withCondition(kind corev1.PodConditionType, status corev1.ConditionStatus, reason, message string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: kind, Status: status, Reason: reason, Message: message})
	}
}

func (w *world) play(script string) {
	for step := range strings.SplitSeq(script, ";") {
		words := strings.Fields(step)
		verb, args := words[0], words[1:]
		w.now = w.now.Add(2 * time.Second)
		switch verb {
		case "group": // name, minMember, and optionally the GangGroup that it names
			w.setGroup(args)
		case "ungroup":
			w.must(w.catalog.podGroups.Delete(w.podGroup(args[0])))
			w.witness.forget(cache.NewObjectName(testNamespace, args[0]))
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
	case "bind":
		w.edit(name, func(p *corev1.Pod) {
			p.Spec.NodeName = "node"
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)}}
		})
	case "start":
		w.act("create", name)
		w.act("bind", name)
		w.act("run", name)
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
	if old := w.seen[name]; old != nil && (w.pods[name] == nil || w.pods[name].UID != old.UID) {
		w.witness.remove(newMember(old), w.now)
	}
	if w.seen[name] = w.pods[name]; w.pods[name] != nil {
		w.witness.observe(newMember(w.pods[name]), w.now)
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
	w.witness, w.seen = newWitness(w.catalog, w.options), map[string]*corev1.Pod{}
	w.relist()
	w.witness.recall(w.now)
}

// sync writes every status, as a reconcile would.
func (w *world) sync() {
	for _, obj := range w.catalog.podGroups.List() {
		v := w.view(obj.(*schedulingv1alpha1.PodGroup).Name)
		for _, group := range v.groups {
			group.PodGroup.Status = v.podGroupStatus(group, w.now)
		}
	}
	for _, obj := range w.catalog.gangGroups.List() {
		gg := obj.(*lockstepv1alpha1.GangGroup)
		g, _ := w.catalog.resolve(gangKey{ObjectName: cache.MetaObjectToName(gg), gangGroup: true})
		gg.Status = w.witness.view(g).gangGroupStatus(w.now)
	}
}

func (w *world) view(podGroup string) *view {
	g, _ := w.catalog.resolve(gangKey{ObjectName: cache.NewObjectName(testNamespace, podGroup)})
	return w.witness.view(g)
}

func (w *world) podGroup(name string) *schedulingv1alpha1.PodGroup {
	return w.catalog.in(testNamespace).PodGroup(name)
}

func (w *world) setGroup(args []string) {
	pg := &schedulingv1alpha1.PodGroup{ObjectMeta: w.meta(args[0])}
	if old := w.podGroup(args[0]); old != nil {
		pg = old.DeepCopy()
	}
	minMember, err := strconv.ParseInt(args[1], 10, 32)
	w.must(err)
	pg.Generation++
	pg.Spec.MinMember = int32(minMember)
	if len(args) > 2 {
		pg.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: args[2]}
	}
	w.must(w.catalog.podGroups.Add(pg))
}

func (w *world) setGangGroup(name string, podGroups []string) {
	gg := &lockstepv1alpha1.GangGroup{ObjectMeta: w.meta(name)}
	gg.Generation = 1
	for _, podGroup := range podGroups {
		gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
	}
	w.must(w.catalog.gangGroups.Add(gg))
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
