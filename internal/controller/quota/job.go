package quota

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// The marks on a Job. They are all that has to outlast the controller.
const (
	// Label is on a Job that has been suspended for a quota, with one of the two values below.
	Label = "lockstep-scheduler.io/quota-split"
	// Suspended is for a Job that Lockstep will resume.
	Suspended = "suspended"
	// Overruled is for a Job whose suspend someone else has set since. Lockstep leaves it alone from then on.
	Overruled = "overruled"
	// CauseAnnotation says what a suspended Job waits for. The Event that says so expires.
	CauseAnnotation = "lockstep-scheduler.io/suspended-because"

	// fieldManager differs from that of the controller's other writes, so that it tells whose suspension this is.
	fieldManager = "lockstep-quota"
	kueueLabel   = "kueue.x-k8s.io/queue-name"
)

// control says who decides whether a Job is suspended.
type control uint8

const (
	// available Jobs are not suspended, and Lockstep may suspend them.
	available control = iota
	// taken Jobs are suspended by Lockstep, and by nobody else.
	taken
	// contested Jobs are still labelled as suspended by Lockstep, but are now someone else's.
	contested
	// foreign Jobs are someone else's to suspend.
	foreign
)

// job is how the informer stores a Job.
type job struct {
	meta    metav1.ObjectMeta
	control control
	// wanted is how many pods it should have now, or would if Lockstep resumed it. active is how many its status counts.
	wanted, active int
	// group is the PodGroup of its pods, if they are members. Unless labelled is set, only admission could make them so.
	group    string
	labelled bool
	// scheduler and demand are those of its pod template.
	scheduler string
	demand    demand
}

// GetObjectMeta lets the informer read the Job's key and version.
func (j *job) GetObjectMeta() metav1.Object { return &j.meta }

func jobOf(object *batchv1.Job) *job {
	j := &job{control: controlOf(object), meta: metav1.ObjectMeta{
		Namespace: object.Namespace, Name: object.Name, UID: object.UID, ResourceVersion: object.ResourceVersion, CreationTimestamp: object.CreationTimestamp,
	}}
	suspendedByOthers := ptr.Deref(object.Spec.Suspend, false) && j.control != taken
	if suspendedByOthers || makesNoPods(object) {
		return j
	}
	j.wanted = wantedBy(object)
	j.active = int(object.Status.Active)
	pod := podOf(object)
	group, labelled := source.GroupOf(pod)
	j.group = group.Name
	j.labelled = labelled
	if !labelled {
		j.group = workload.Identify(pod).PodGroupName()
	}
	j.scheduler = pod.Spec.SchedulerName
	j.demand = demandOf(pod)
	return j
}

func controlOf(j *batchv1.Job) control {
	managers := managersOfSuspend(j)
	_, queued := j.Labels[kueueLabel]
	// Kueue can be set to manage Jobs that lack its label.
	underKueue := queued || slices.ContainsFunc(managers, func(name string) bool { return strings.HasPrefix(name, "kueue") })
	// A CronJob never changes a Job that it has made. Any other controller may set suspend back.
	owner := metav1.GetControllerOfNoCopy(j)
	owned := owner != nil && owner.Kind != "CronJob"
	suspended := ptr.Deref(j.Spec.Suspend, false)
	setByOthers := slices.ContainsFunc(managers, func(name string) bool { return name != fieldManager })
	marked := j.Labels[Label] == Suspended
	switch {
	case marked && suspended && !setByOthers && !underKueue:
		return taken
	case marked:
		return contested
	case suspended, underKueue, owned, j.Labels[Label] == Overruled:
		return foreign
	}
	return available
}

// managersOfSuspend returns who has last changed spec.suspend, and who has since applied the same value.
func managersOfSuspend(j *batchv1.Job) (names []string) {
	for _, entry := range j.ManagedFields {
		var fields struct {
			Spec struct {
				Suspend *struct{} `json:"f:suspend"`
			} `json:"f:spec"`
		}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Suspend != nil {
			names = append(names, entry.Manager)
		}
	}
	return names
}

func makesNoPods(j *batchv1.Job) bool {
	runsElsewhere := ptr.Deref(j.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	endings := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget}
	ends := slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(endings, c.Type)
	})
	return runsElsewhere || ends || j.DeletionTimestamp != nil
}

// wantedBy returns how many pods the Job controller keeps for j at most.
func wantedBy(j *batchv1.Job) int {
	parallelism := ptr.Deref(j.Spec.Parallelism, 1)
	switch {
	case j.Spec.Completions != nil:
		return int(min(parallelism, *j.Spec.Completions-j.Status.Succeeded))
	case j.Status.Succeeded > 0:
		return int(j.Status.Active)
	}
	return int(parallelism)
}

// podOf returns a pod as j would make it, where a limit stands for a request that is missing.
func podOf(j *batchv1.Job) *corev1.Pod {
	template := j.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(j, batchv1.SchemeGroupVersion.WithKind("Job"))}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	return pod
}
