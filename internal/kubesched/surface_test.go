package kubesched

// These tests pin what kube-scheduler consists of. When one fails, something has been added upstream that
// this package may have to wrap, copy or classify.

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
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// The wrappers embed these interfaces, so a new method bypasses them. A new declared feature may read a field that shapes leave out.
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
		t.Errorf("check wrappers.go and gang.ShapeOf against these, and then update testdata/reviewed.txt:\n%s", diff)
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

func TestTheCommandHasKubeSchedulersFlags(t *testing.T) {
	flags := func(cmd *cobra.Command) (names []string) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name+"="+flag.DefValue) })
		return names
	}
	if diff := cmp.Diff(flags(app.NewSchedulerCommand()), flags(NewCommand(nil, nil))); diff != "" {
		t.Error(diff)
	}
}

func TestTheDefaultProfileTakesEveryShortcut(t *testing.T) {
	p := newRig(t).Cluster.profiles["lockstep"]
	if !p.Known || !p.Stock || !p.Countable || !p.Preempts {
		t.Errorf("the profile is known: %t, stock: %t, countable: %t, and preempts: %t", p.Known, p.Stock, p.Countable, p.Preempts)
	}
}

// A filter that read other nodes would need to hear of pods as they are added, and one that read other objects would register their events.
func TestLocalFiltersReadOnlyThePodAndOneNode(t *testing.T) {
	r := newRig(t)
	seen := 0
	for _, plugin := range r.Cluster.profiles["lockstep"].framework.EnqueueExtensions() {
		if !IsLocalFilter(plugin.Name()) {
			continue
		}
		seen++
		if preFilter, ok := plugin.(fwk.PreFilterPlugin); ok && preFilter.PreFilterExtensions() != nil {
			t.Errorf("%s keeps state about other pods", plugin.Name())
		}
		events, err := plugin.EventsToRegister(r.ctx)
		must(t, err)
		for _, event := range events {
			kind := event.Event
			// A device class that stands in for a resource is seen to in [Cycle.PreScore].
			local := kind.Resource == fwk.Node || kind.Resource == fwk.TargetPod || kind.Resource == fwk.DeviceClass ||
				kind.Resource == fwk.AssignedPod && kind.ActionType&^podShrinks == 0
			if !local {
				t.Errorf("%s registers the event %s", plugin.Name(), kind.Label())
			}
		}
	}
	if seen != len(localFilters) {
		t.Errorf("the profile has %d of the %d local filters", seen, len(localFilters))
	}
}
