package host

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

// These tests pin what kube-scheduler consists of. When one fails, something has been added upstream that
// this package may have to wrap, copy or classify.

// The wrappers embed these interfaces, so a new method bypasses them, and a new extension point is missing from a member's cycle.
// A new declared feature may read a field that shapes leave out.
func TestNothingHasBeenAddedSinceTheLastReview(t *testing.T) {
	var got []string
	for _, wrapped := range []reflect.Type{reflect.TypeFor[queue.SchedulingQueue](), reflect.TypeFor[internalcache.Cache](), reflect.TypeFor[framework.Framework]()} {
		for method := range wrapped.Methods() {
			got = append(got, fmt.Sprintf("method %s.%s", wrapped.Name(), method.Name))
		}
	}
	for _, feature := range features.AllFeatures {
		got = append(got, "declared feature "+feature.Name())
	}
	reviewed, err := os.ReadFile("testdata/reviewed.txt")
	must(t, err)
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(reviewed)), "\n"), got); diff != "" {
		t.Errorf("check member.go, the wrappers in this package and gang.ShapeOf against these, and then update testdata/reviewed.txt:\n%s", diff)
	}
}

func TestTheSchedulerIsBuiltWithEveryOptionThatUpstreamPasses(t *testing.T) {
	options := func(function any) []string {
		pc := reflect.ValueOf(function).Pointer()
		file, _ := runtime.FuncForPC(pc).FileLine(pc)
		source, err := os.ReadFile(file) //nolint:gosec // The compiler has named the file.
		must(t, err)
		return slices.Sorted(slices.Values(regexp.MustCompile(`\bscheduler\.With\w+`).FindAllString(string(source), -1)))
	}
	if theirs, ours := options(app.Setup), options(New); len(theirs) == 0 || !slices.Equal(theirs, ours) {
		t.Errorf("kube-scheduler passes %q, and New %q", theirs, ours)
	}
}

func TestTheDefaultProfileTakesEveryShortcut(t *testing.T) {
	p := newRig(t).Cluster.Profile("lockstep")
	if !p.Known || !p.Stock || !p.StockBinding || !p.Countable || !p.Preempts {
		t.Errorf("the profile is known: %t, stock: %t and %t, countable: %t, and preempts: %t", p.Known, p.Stock, p.StockBinding, p.Countable, p.Preempts)
	}
}

// A filter that read other nodes would need to hear of pods as they are added, and one that read other objects would register their events.
func TestLocalFiltersReadOnlyThePodAndOneNode(t *testing.T) {
	r := newRig(t)
	seen := 0
	for _, plugin := range r.sched.Profiles["lockstep"].EnqueueExtensions() {
		if !cycles.IsLocalFilter(plugin.Name()) {
			continue
		}
		seen++
		if preFilter, ok := plugin.(fwk.PreFilterPlugin); ok && preFilter.PreFilterExtensions() != nil {
			t.Errorf("%s keeps state about other pods", plugin.Name())
		}
		events, err := plugin.EventsToRegister(r.ctx)
		must(t, err)
		for _, event := range events {
			registered := event.Event
			// A device class that stands in for a resource is seen to in [Cycle.PreScore].
			local := registered.Resource == fwk.Node || registered.Resource == fwk.TargetPod || registered.Resource == fwk.DeviceClass ||
				registered.Resource == fwk.AssignedPod && registered.ActionType&^hints.PodShrinks == 0
			if !local {
				t.Errorf("%s registers the event %s", plugin.Name(), registered.Label())
			}
		}
	}
	if seen != len(cycles.LocalFilters()) {
		t.Errorf("the profile has %d of the %d local filters", seen, len(cycles.LocalFilters()))
	}
}
