package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// job is a gang or a plain pod, and what its operator remembers of it.
type job struct {
	name string
	// objects are the templates, in the order of creation.
	objects []client.Object
	habit   habit
	runFor  time.Duration
	// replaces says whether pods that fail or go are created again, under the same names.
	replaces bool
	// restarter is nil unless the job replaces all its pods at once.
	restarter *restarter

	// created names the pods that have been created at least once.
	created                      sets.Set[string]
	born, whole, finished        time.Time
	finishing, removing, removed bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomJob(r *rand.Rand, name string) *job {
	j := &job{name: name, replaces: r.IntN(4) > 0, created: sets.New[string]()}
	class := pick(r, "", "", "", "", "", "", middleClass, middleClass, highClass)
	topology := pick(r, nil, nil, &schedulingv1alpha1.Topology{Required: rackLabel}, &schedulingv1alpha1.Topology{Preferred: rackLabel})
	policy := schedulingv1alpha1.Policy{
		Mode:                pick(r, schedulingv1alpha1.ModeStrict, schedulingv1alpha1.ModeStrict, schedulingv1alpha1.ModeNonStrict),
		ReserveAfterSeconds: new(pick[int32](r, -1, 0, 0, 5)),
		RepairSeconds:       new(pick[int32](r, 0, 2, 4)),
		MemberLossPolicy:    pick(r, schedulingv1alpha1.MemberLossKeep, schedulingv1alpha1.MemberLossDeleteGroup),
	}
	restarts := r.IntN(4) == 0
	if restarts {
		policy.RepairSeconds = new(int32(restartRepairSeconds))
	}
	timeout := new(pick[int32](r, 2, 5))
	switch pick(r, "plain", "PodGroup", "PodGroup", "GangGroup") {
	case "plain":
		pod := testcluster.Pod(namespaceOf(name), name, pick[int64](r, 1, 2, 4, 8))
		pod.Spec.PriorityClassName = class
		j.objects = append(j.objects, pod)
	case "PodGroup":
		group := j.addGroup(r, name, 2+r.Int32N(6), class)
		group.Spec.Topology, group.Spec.Policy, group.Spec.ScheduleTimeoutSeconds = topology, policy, timeout
	default:
		gangGroup := testcluster.GangGroup(namespaceOf(name), name, name+"-a", name+"-b")
		gangGroup.Spec.Topology, gangGroup.Spec.Policy, gangGroup.Spec.ScheduleTimeoutSeconds = topology, policy, timeout
		j.objects = append(j.objects, gangGroup)
		for _, listed := range gangGroup.Spec.PodGroups {
			j.addGroup(r, listed.Name, 1+r.Int32N(3), class).Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: name}
		}
	}
	j.adopt(r, randomHabit(r, len(j.groups()) == 0))
	if restarts && len(j.groups()) > 0 {
		j.makeRestarter(r)
	}
	r.Shuffle(len(j.objects), func(a, b int) { j.objects[a], j.objects[b] = j.objects[b], j.objects[a] })
	j.label()
	return j
}

// addGroup adds a PodGroup and its members, which may include a surplus one.
func (j *job) addGroup(r *rand.Rand, name string, minimum int32, class string) *schedulingv1alpha1.PodGroup {
	group := testcluster.PodGroup(namespaceOf(name), name, minimum)
	j.objects = append(j.objects, group)
	size, indexed := pick[int64](r, 1, 2, 2, 3, 4), r.IntN(2) == 0
	for i := range minimum + pick[int32](r, 0, 0, 1) {
		pod := testcluster.Member(namespaceOf(name), fmt.Sprintf("%s-%d", name, i), name, size)
		pod.Spec.PriorityClassName = class
		if indexed {
			pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(int(i))
		}
		j.objects = append(j.objects, pod)
	}
	return group
}

// evenGang returns a job of one PodGroup, whose members are all needed and all of one size.
func evenGang(name string, members int32, size int64) (*job, *schedulingv1alpha1.PodGroup) {
	group := testcluster.PodGroup(namespaceOf(name), name, members)
	j := &job{name: name, objects: []client.Object{group}}
	for i := range members {
		j.objects = append(j.objects, testcluster.Member(namespaceOf(name), fmt.Sprintf("%s-%d", name, i), name, size))
	}
	return j, group
}

func plainJob(name string, size int64) (*job, *corev1.Pod) {
	pod := testcluster.Pod(namespaceOf(name), name, size)
	return &job{name: name, objects: []client.Object{pod}}, pod
}

func (j *job) label() {
	for _, object := range j.objects {
		labels := object.GetLabels()
		if labels == nil {
			labels = map[string]string{}
		}
		labels[jobLabel] = j.name
		object.SetLabels(labels)
	}
}

// patience is how long the job's owner waits for its end. One that cannot recover is given up early.
func (j *job) patience() time.Duration {
	if j.replaces {
		return 2 * grace
	}
	return 20 * time.Second
}

// advance moves the job on: it finishes once it has been whole for runFor, and is removed a little later.
func (j *job) advance(g *gang, now time.Time) {
	switch {
	case !g.whole():
		j.whole = time.Time{}
	case j.whole.IsZero():
		j.whole = now
	case j.restarter != nil && j.restarter.crashes > 0:
		j.restarter.crashes--
		j.restarter.crashDue, j.whole = true, time.Time{}
	case now.Sub(j.whole) > j.runFor:
		j.finishing = true
	}
	if now.Sub(j.born) > j.patience() || !j.finished.IsZero() && now.Sub(j.finished) > linger {
		j.removing = true
	}
}

// lacks reports whether one of the job's objects has to be created.
func (j *job) lacks(g *gang, template client.Object) bool {
	name := template.GetName()
	switch template.(type) {
	case *corev1.Pod:
		exists := slices.ContainsFunc(g.pods, func(pod *corev1.Pod) bool { return pod.Name == name })
		return !exists && (j.replaces || !j.created.Has(name))
	case *schedulingv1alpha1.PodGroup:
		return g.podGroups[name] == nil
	default:
		return g.gangGroup == nil
	}
}
