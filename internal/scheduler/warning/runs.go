package warning

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// maxControllers bounds the workloads that hear of one warning, for gangs in which each pod has a controller of its own.
const maxControllers = 8

// audience says whom a run's warnings are for.
type audience uint8

const (
	// gangAndWorkloads is a gang's own object, and the workloads above its members.
	gangAndWorkloads audience = iota
	// plainPod is a pod that is in no gang.
	plainPod
	// workloadOfPlainPods hears once for all its pods that are in no gang.
	workloadOfPlainPods
)

// run is some pods that share their warnings. It lasts until none is left on a node. Unless
// they are independent, it also ends when one reaches its limit, and later pods begin the next.
type run struct {
	// id is that of the gang, the pod or the workload.
	id          gang.ID
	audience    audience
	independent bool
	residents   int
	// began is when its first pod was bound.
	began time.Time
	// controlled has one pod for each of a gang's first controllers.
	controlled []*corev1.Pod

	limit       limitNews
	reservation reservationNews
}

// takes reports whether a pod that was bound at the given time belongs to the run.
func (r *run) takes(boundAt time.Time) bool {
	reached := r.limit.reachedAt
	return boundAt.Before(reached) || (r.residents > 0 && (reached.IsZero() || r.independent))
}

func (r *run) add(pod *corev1.Pod) {
	r.residents++
	r.began = gang.Earliest(r.began, gang.BoundAt(pod))
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil || r.audience != gangAndWorkloads || len(r.controlled) == maxControllers {
		return
	}
	if !slices.ContainsFunc(r.controlled, func(other *corev1.Pod) bool { return metav1.GetControllerOfNoCopy(other).UID == controller.UID }) {
		r.controlled = append(r.controlled, pod)
	}
}

// warning says what goes on with one of the run's pods. occasion tells it from the run's other warnings with that reason.
func (r *run) warning(pod *corev1.Pod, reason, what, occasion string) Warning {
	w := Warning{
		Diagnosis: gang.Diagnosis{Reason: reason, Message: fmt.Sprintf("pod %s %s", pod.Name, what)},
		Occasion:  fmt.Sprintln(r.id.UID, r.began.Unix(), reason, occasion),
	}
	switch r.audience {
	case gangAndWorkloads:
		w.Regarding = r.id
		w.WorkloadsOf = slices.Concat(r.controlled, []*corev1.Pod{pod})
		w.Message = fmt.Sprintf("member %s of %s %s %s", pod.Name, r.id.Kind, r.id.Name, what)
	case plainPod:
		w.Regarding = r.id
	case workloadOfPlainPods:
		w.WorkloadsOf = []*corev1.Pod{pod}
	}
	return w
}

// runs holds the latest run of each gang, plain pod and workload.
type runs struct {
	gangOf  func(podGroup gang.Ref) *gang.Definition
	current map[gang.ID]*run
	// emptied may have no pod left. They are kept for a moment, since a new leader finds the pods of an ended run one by one.
	emptied []*run
}

// join adds a pod to the runs that it belongs to, and returns those. A member whose group does not exist is told like a plain pod.
func (rs *runs) join(pod *corev1.Pod) []*run {
	if group, isMember := source.GroupOf(pod); isMember {
		if g := rs.gangOf(group); g != nil && g.Root.UID != "" {
			return []*run{rs.joinOne(pod, gang.ID{Ref: g.Root.Ref, UID: g.Root.UID}, gangAndWorkloads, g.Independent)}
		}
	}
	joined := []*run{rs.joinOne(pod, gang.PodID(pod), plainPod, true)}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		// The kind is left out, so that a pod which controls others has a run of each sort.
		id := gang.ID{Ref: gang.Ref{Namespace: pod.Namespace, Name: controller.Name}, UID: controller.UID}
		joined = append(joined, rs.joinOne(pod, id, workloadOfPlainPods, true))
	}
	return joined
}

func (rs *runs) joinOne(pod *corev1.Pod, id gang.ID, audience audience, independent bool) *run {
	r := rs.current[id]
	if r == nil || !r.takes(gang.BoundAt(pod)) {
		r = &run{id: id, audience: audience, independent: independent}
		rs.current[id] = r
	}
	r.add(pod)
	return r
}

func (rs *runs) leave(joined []*run) {
	for _, r := range joined {
		r.residents--
		if r.residents == 0 {
			rs.emptied = append(rs.emptied, r)
		}
	}
}

func (rs *runs) forgetEmpty() {
	for _, r := range rs.emptied {
		if r.residents == 0 && rs.current[r.id] == r {
			delete(rs.current, r.id)
		}
	}
	rs.emptied = nil
}
