package observer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const namespace = "amber-pool"

// namespaceOf returns that of a workload or a pod.
func namespaceOf(name string) string {
	tenant, _, _ := strings.Cut(name, "-")
	return tenant + "-pool"
}

// script shows a record what an API server would, on a clock of its own. The nodes n0 to n3 have one GPU each, and two make a rack.
type script struct {
	*Record

	overviews Overviews
	clock     time.Time
	byName    map[string]metav1.Object
}

func newScript() *script {
	s := &script{Record: newRecord(&Outages{ends: map[time.Time]time.Time{}}), clock: time.Unix(1_000_000, 0), byName: map[string]metav1.Object{}}
	for i := range 4 {
		s.put(testcluster.Node(fmt.Sprint("n", i), 1, map[string]string{RackLabel: strconv.Itoa(i / 2)}))
	}
	s.wait(time.Minute)
	return s
}

func (s *script) wait(d time.Duration) { s.clock = s.clock.Add(d) }

func key(object metav1.Object, name string) string { return fmt.Sprintf("%T %s", object, name) }

func (s *script) put(object metav1.Object) {
	if object.GetUID() == "" {
		object.SetUID(types.UID(key(object, object.GetName())))
		object.SetCreationTimestamp(metav1.NewTime(s.clock))
	}
	s.byName[key(object, object.GetName())] = object
	s.wait(time.Millisecond)
	s.note(s.clock, object, false)
}

// edit stores a changed copy of the object with that type and name.
func edit[T interface {
	metav1.Object
	DeepCopy() T
}](s *script, name string, change func(T)) {
	var none T
	object := s.byName[key(none, name)].(T).DeepCopy()
	change(object)
	s.put(object)
}

// newPod has the request that the API server would add.
func newPod(name string) *corev1.Pod {
	pod := testcluster.Pod(namespaceOf(name), name, 1)
	pod.Spec.Containers[0].Resources.Requests = pod.Spec.Containers[0].Resources.Limits
	return pod
}

type submission struct {
	priority   int32
	preemption *corev1.PreemptionPolicy
	template   lockstepv1alpha1.GangTemplateSpec
	limit      *int64
}

// submit adds a labelled Indexed Job with its PodGroup, and its pods NAME-0, NAME-1 and so on.
func (s *script) submit(name string, size int32, with submission) {
	meta := metav1.ObjectMeta{Namespace: namespaceOf(name), Name: name}
	s.put(&lockstepv1alpha1.GangTemplate{ObjectMeta: meta, Spec: with.template})
	job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &size, Completions: &size, Suspend: new(false)}}
	s.put(job)
	s.put(testcluster.PodGroup(namespaceOf(name), name, size))
	s.addPods(name, 0, size, with)
}

// addPods adds so many pods to a Job. They are called NAME-FIRST and so on, and have the indexes from 0.
func (s *script) addPods(name string, first int, size int32, with submission) {
	job := s.byName[key(&batchv1.Job{}, name)]
	for i := range int(size) {
		pod := newPod(fmt.Sprintf("%s-%d", name, first+i))
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(i)
		pod.OwnerReferences = []metav1.OwnerReference{{UID: job.GetUID(), Controller: new(true)}}
		pod.Spec.Priority = &with.priority
		pod.Spec.PreemptionPolicy = with.preemption
		pod.Spec.ActiveDeadlineSeconds = with.limit
		s.put(pod)
	}
}

// bind gives the first members of a workload these nodes, where they stay Pending.
func (s *script) bind(name string, nodes ...string) {
	for i, node := range nodes {
		edit(s, fmt.Sprintf("%s-%d", name, i), func(pod *corev1.Pod) {
			pod.Spec.NodeName = node
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(s.clock)}}
		})
	}
}

func (s *script) start(name string, with submission, nodes ...string) {
	s.submit(name, int32(len(nodes)), with) //nolint:gosec // There are four nodes.
	s.bind(name, nodes...)
	s.wait(10 * time.Second)
}

func (s *script) fail(pod string) {
	edit(s, pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
}

// remove deletes pods, which go at once.
func (s *script) remove(pods ...string) {
	for _, name := range pods {
		edit(s, name, func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: s.clock} })
		s.note(s.clock, s.byName[key(&corev1.Pod{}, name)], true)
	}
}

// evict does all that the scheduler should.
func (s *script) evict(cause string, pods ...string) {
	s.event(workloadOf(pods[0]), cause)
	s.mark(cause, pods...)
	s.remove(pods...)
}

func (s *script) mark(cause string, pods ...string) {
	for _, name := range pods {
		edit(s, name, func(pod *corev1.Pod) {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: evictedCondition, Status: corev1.ConditionTrue, Reason: cause})
		})
	}
}

func (s *script) event(job, reason string) {
	s.put(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespaceOf(job), Name: job + reason}, Reason: reason,
		InvolvedObject: corev1.ObjectReference{Kind: kindJob, Name: job},
	})
}

func (s *script) stopGroup(name string, phase schedulingv1alpha1.Phase) {
	edit(s, name, func(group *schedulingv1alpha1.PodGroup) {
		group.Spec.Workload = &schedulingv1alpha1.Workload{Stopped: &schedulingv1alpha1.Stop{}}
		group.Status.Phase = phase
	})
}

func (s *script) publish(name string, change func(*schedulingv1alpha1.SchedulerStatus)) {
	edit(s, name, func(group *schedulingv1alpha1.PodGroup) {
		group.Status.Scheduler = new(ptr.Deref(group.Status.Scheduler, schedulingv1alpha1.SchedulerStatus{}))
		change(group.Status.Scheduler)
	})
}

// deploy adds a Deployment in the middle of a rolling update. Its old pods have these nodes, and one new pod waits.
func (s *script) deploy(name string, nodes ...string) {
	replicas := int32(len(nodes)) //nolint:gosec // There are four nodes.
	s.put(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType}},
		Status:     appsv1.DeploymentStatus{Replicas: replicas + 1, UpdatedReplicas: 1},
	})
	for i := range len(nodes) + 1 {
		s.put(newPod(fmt.Sprintf("%s-%d", name, i)))
	}
	s.bind(name, nodes...)
}

// limit gives the namespace a quota of GPUs.
func (s *script) limit(gpus string) {
	hard := corev1.ResourceList{corev1.DefaultResourceRequestsPrefix + testcluster.GPU: resource.MustParse(gpus)}
	s.put(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "quota"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}})
}

// teamTerms are those of a Team with one entry. A max of 0 stands for none, and an empty rack for all nodes.
type teamTerms struct {
	guaranteed   int32
	max          int32
	rack         string
	reclaimAfter int32
}

// grant gives a tenant a Team of its own, or changes that, and waits until Lockstep must have seen it.
func (s *script) grant(tenant string, terms teamTerms) {
	object := testcluster.Team(namespaceOf(tenant), terms.guaranteed, namespaceOf(tenant))
	object.Spec.ReclaimAfterSeconds = &terms.reclaimAfter
	if terms.max > 0 {
		object.Spec.Devices[0].Max = &terms.max
	}
	if terms.rack != "" {
		object.Spec.Devices[0].NodeSelector = map[string]string{RackLabel: terms.rack}
	}
	s.put(object)
	s.wait(2 * calmLag)
}

// limitRuns gives the namespace a Team with a default and a maximum. A limit of 0 is none.
func (s *script) limitRuns(byDefault, atMost int32) {
	object := testcluster.Team(namespace, 0, namespace)
	object.Spec.DefaultRunSeconds = &byDefault
	object.Spec.MaxRunSeconds = &atMost
	s.put(object)
	s.wait(2 * calmLag)
}

// startFor binds and starts a pod with a limit from its Team, or with none for 0.
func (s *script) startFor(pod, node string, limit int64) {
	if limit > 0 {
		s.giveLimit(pod, limit)
	}
	edit(s, pod, func(pod *corev1.Pod) {
		pod.Spec.NodeName = node
		pod.Status.StartTime = &metav1.Time{Time: s.clock}
	})
}

// giveLimit writes a Team's limit to a pod, as the scheduler does before a bind.
func (s *script) giveLimit(pod string, limit int64) {
	edit(s, pod, func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{schedulingv1alpha1.TeamLimitAnnotation: namespace}
		pod.Spec.ActiveDeadlineSeconds = &limit
	})
}

// window is a reservation of rack 0. Its times count from when it is written, and an end of 0 is none.
type window struct {
	start time.Duration
	end   time.Duration
	drain int32
	owner string
}

// reserve writes the reservation "window", or changes it.
func (s *script) reserve(w window) {
	object := &lockstepv1alpha1.NodeReservation{ObjectMeta: metav1.ObjectMeta{Name: "window"}, Spec: lockstepv1alpha1.NodeReservationSpec{
		NodeSelector: &lockstepv1alpha1.NodeSelector{MatchLabels: map[string]lockstepv1alpha1.NodeLabelValue{RackLabel: "0"}},
		Start:        metav1.NewTime(s.clock.Add(w.start)),
		DrainSeconds: &w.drain,
	}}
	if w.end != 0 {
		object.Spec.End = new(metav1.NewTime(s.clock.Add(w.end)))
	}
	if w.owner != "" {
		object.Spec.Namespaces = []string{namespaceOf(w.owner)}
	}
	s.put(object)
}

// tell gives a pod the reason for which it waits.
func (s *script) tell(pod, reason string) {
	edit(s, pod, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason}}
	})
}
