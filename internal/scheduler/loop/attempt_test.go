package loop_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// roomy is a driver in which every gang fits, and some older plain pod is always backing off.
type roomy struct{ now time.Time }

func (d roomy) Apply(change func(time.Time)) { change(d.now) }

func (d roomy) ApplyOnSnapshot(_ context.Context, change func(time.Time)) error {
	change(d.now)
	return nil
}

func (roomy) Decide(_ context.Context, request *plan.Request) (*plan.Decision, error) {
	return &plan.Decision{Action: plan.Start, Slots: []plan.Slot{{Candidate: request.Root.Members[0], Node: "n"}}}, nil
}

func (roomy) Store(context.Context, report.Report) error { return errors.New("nothing is stored") }

func (roomy) ActivateAhead(order.Key) bool { return true }

func TestAGangGivesWayToPlainPodsForAsLongAsOneOfThemIsPlaced(t *testing.T) {
	args, err := configv1.ParseArgs(nil)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1e9, 0)
	catalog := source.NewCatalog(args)
	config := queue.Config{Args: args, Profiles: sets.New("lockstep"), Ranking: order.ByTurn, StoredRun: catalog.StoredRun}
	l := loop.New(config, catalog.SchedulerStatus, roomy{now})
	meta := metav1.ObjectMeta{Namespace: "team", Name: "job", UID: "job", Labels: map[string]string{schedulingv1alpha1.PodGroupLabel: "job"}}
	l.Queue.Gangs.Set(catalog.SetPodGroup(source.PodGroupRef("team", "job"), &schedulingv1alpha1.PodGroup{ObjectMeta: meta}), now)
	l.Queue.Pods.Set(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{SchedulerName: "lockstep"}}, now)
	expect := func(when string, want loop.Outcome) {
		t.Helper()
		if got := l.Plan(t.Context()).Act(); got != want {
			t.Fatalf("%s the outcome is %d, want %d", when, got, want)
		}
	}

	expect("at first", loop.Requeued)
	l.Placed(&corev1.Pod{}, queue.Placement{}, now)
	expect("after a plain pod has been placed", loop.Requeued)
	expect("after none has", loop.Committed)
}
