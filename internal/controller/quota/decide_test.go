package quota

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const gpu = "nvidia.com/gpu"

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a namespace with one quota of GPUs. Each Job is younger than those added before it.
type world struct {
	namespace
	pods *census
}

func newWorld(gpus int64, scopes ...corev1.ScopedResourceSelectorRequirement) *world {
	limit := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}}
	limit.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: scopes}
	limit.Status.Hard = corev1.ResourceList{"requests." + gpu: *resource.NewQuantity(gpus, resource.DecimalSI)}
	return &world{pods: newCensus([]*corev1.ResourceQuota{limit}), namespace: namespace{
		schedulerNames: []string{"lockstep"}, classes: []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 100}},
	}}
}

// job adds a Job of pods with one GPU each, and so many of those.
func (w *world) job(name string, has int, wants int32, changes ...func(*batchv1.Job)) *world {
	object := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(epoch.Add(time.Duration(len(w.jobs)) * time.Second)),
	}}
	object.Spec.Parallelism = &wants
	object.Spec.Template.Labels = map[string]string{lockstepv1alpha1.GangLabel: "auto"}
	object.Spec.Template.Spec = corev1.PodSpec{SchedulerName: "lockstep", Containers: []corev1.Container{{
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{gpu: resource.MustParse("1")}},
	}}}
	for _, change := range changes {
		change(object)
	}
	w.jobs = append(w.jobs, jobOf(object))
	for range has {
		w.pods.add(podOf(object))
	}
	return w
}

// minimum gives the last Job a PodGroup.
func (w *world) minimum(members int32) *world {
	pg := &schedulingv1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: w.jobs[len(w.jobs)-1].group}}
	pg.Spec.MinMember = members
	w.podGroups = append(w.podGroups, pg)
	return w
}

func onNodes(j *batchv1.Job) { j.Spec.Template.Spec.NodeName = "node" }
func high(j *batchv1.Job)    { j.Spec.Template.Spec.PriorityClassName = "high" }
func service(j *batchv1.Job) { j.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyAlways }
func byUser(j *batchv1.Job)  { j.Spec.Suspend = new(true) }
func byUs(j *batchv1.Job) {
	j.Spec.Suspend = new(true)
	j.Labels = map[string]string{Label: Suspended}
}

func setBy(manager string) func(*batchv1.Job) {
	return func(j *batchv1.Job) {
		j.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:suspend":{}}}`)}}
	}
}

func ownedBy(kind string) func(*batchv1.Job) {
	return func(j *batchv1.Job) { j.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

// describe writes "b<a" for a gang b that waits for a.
func describe(d decision) string {
	var waits []string
	for _, w := range d.waits {
		waits = append(waits, fmt.Sprintf("%s<%s", w.gang.uid(), w.behind.uid()))
	}
	slices.Sort(waits)
	return strings.Join(waits, " ")
}

func TestWhoWaits(t *testing.T) {
	onlyHigh := corev1.ScopedResourceSelectorRequirement{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"high"}}
	elsewhere := func(j *batchv1.Job) { j.Spec.Template.Spec.SchedulerName = "other" }
	noGPUs := func(j *batchv1.Job) { j.Spec.Template.Spec.Containers[0].Resources.Limits = nil }
	for name, c := range map[string]struct {
		world *world
		want  string
	}{
		"all that could take what is freed":       {newWorld(6).job("a", 2, 4).job("b", 2, 4).job("c", 2, 4).job("d", 0, 4).job("e", 0, 4, noGPUs), "b<a c<a d<a"},
		"for an older Job that has no pod":        {newWorld(6).job("a", 0, 4).job("b", 3, 4).job("c", 3, 4), "b<a c<a"},
		"for a higher priority that has no pod":   {newWorld(6).job("a", 3, 4).job("b", 3, 4).job("c", 0, 4, high), "a<c b<c"},
		"nobody while one can complete":           {newWorld(8).job("a", 3, 6).job("b", 3, 4), ""},
		"nobody if that would not be enough":      {newWorld(6).job("r", 4, 4, onNodes).job("a", 1, 4).job("b", 1, 4), ""},
		"beside a Job that runs":                  {newWorld(10).job("r", 4, 4, onNodes).job("a", 3, 4).job("b", 3, 4), "b<a"},
		"not an older one that fits later":        {newWorld(10).job("r", 4, 4, onNodes).job("a", 3, 8).job("b", 3, 4), ""},
		"an older one that services keep out":     {newWorld(10).job("r", 4, 4, onNodes, service).job("a", 3, 8).job("b", 3, 4), "a<b"},
		"nobody for the surplus of a sweep":       {newWorld(6).job("a", 3, 4).minimum(1).job("b", 3, 4), ""},
		"for a minimum below the parallelism":     {newWorld(6).job("a", 3, 50).minimum(4).job("b", 3, 4), "b<a"},
		"nobody for a Job its user has suspended": {newWorld(6).job("a", 0, 4, byUser).job("b", 6, 7), ""},
		"no Job of another scheduler":             {newWorld(6).job("a", 3, 4).job("b", 3, 4, elsewhere), ""},
		"a CronJob's Job":                         {newWorld(6).job("a", 3, 4).job("b", 3, 4, ownedBy("CronJob")), "b<a"},
		"no two Jobs of JobSets":                  {newWorld(6).job("a", 3, 4, ownedBy("JobSet")).job("b", 3, 4, ownedBy("JobSet")), ""},
		"no Job that Kueue has resumed":           {newWorld(6).job("a", 3, 4).job("b", 3, 4, setBy("kueue")), "a<b"},
		"only within the quota's scope":           {newWorld(6, onlyHigh).job("a", 3, 4, high).job("b", 3, 4).job("c", 3, 4, high), "c<a"},
		"still while its pods go":                 {newWorld(6).job("a", 3, 4).job("b", 2, 4, byUs, setBy(fieldManager)), "b<a"},
		"still once they have gone":               {newWorld(6).job("a", 3, 4).job("b", 0, 4, byUs), "b<a"},
		"not once the other has its pods":         {newWorld(6).job("a", 4, 4).job("b", 0, 4, byUs), ""},
		"those that would split it again":         {newWorld(8).job("a", 4, 4).job("b", 0, 4, byUs).job("c", 0, 4, byUs), "c<b"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := describe(decide(c.world.line(c.world.pods), c.world.pods)); got != c.want {
				t.Errorf("the waits are %q, want %q", got, c.want)
			}
		})
	}
}

func TestFewOfManyJobsWithoutPodsAreSuspended(t *testing.T) {
	w := newWorld(6).job("a", 3, 4).job("b", 3, 4)
	for i := range 5000 {
		w.job(fmt.Sprint("queued-", i), 0, 4)
	}
	if waits := decide(w.line(w.pods), w.pods).waits; len(waits) != 1+maxBystanders {
		t.Errorf("%d Jobs are suspended", len(waits))
	}
}

func TestGangThatMakesNothingOfItsTurnIsPassedOver(t *testing.T) {
	w := newWorld(6).job("a", 3, 4).job("b", 0, 4, byUs)
	var p progress
	for _, step := range []struct {
		at   time.Duration
		want string
	}{{0, "b<a"}, {patience - time.Second, "b<a"}, {patience, "a<b"}, {patience + passedOverFor, "b<a"}} {
		line := w.line(w.pods)
		p = p.follow(line, epoch.Add(step.at))
		d := decide(line, w.pods)
		p.noteTurns(line, d.turns, hardOf(w.pods.quotas), epoch.Add(step.at))
		if got := describe(d); got != step.want {
			t.Errorf("after %v the waits are %q, want %q", step.at, got, step.want)
		}
	}
}

func TestJobControllerIsPromptedOnceWhenTheQuotaHasRoom(t *testing.T) {
	w := newWorld(6).job("a", 3, 4)
	line := w.line(w.pods)
	p := progress{}.follow(line, epoch)
	room := line[0].missing
	for i, step := range []struct {
		left amounts
		want int
	}{{room, 0}, {nil, 0}, {room, 1}, {room, 0}} {
		if due := p.noteTurns(line, line, step.left, epoch); len(due) != step.want {
			t.Errorf("in step %d, %d gangs are prompted, want %d", i, len(due), step.want)
		}
	}
}
