package command

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/kubernetes/pkg/features"
)

func gatesWith(t *testing.T, flag string) featuregate.MutableVersionedFeatureGate {
	t.Helper()
	gates := utilfeature.DefaultFeatureGate.DeepCopy()
	if err := gates.Set(flag); err != nil {
		t.Fatal(err)
	}
	return gates
}

// serverWith returns a server of this release whose gates differ from the defaults as given.
func serverWith(different gateValues) apiServer {
	server := apiServer{version: builtFrom, gates: gateValues{}, servesTaintRules: true}
	for _, name := range followedGates {
		server.gates[name] = utilfeature.DefaultFeatureGate.Enabled(name)
	}
	maps.Copy(server.gates, different)
	return server
}

func TestGatesFollowTheServer(t *testing.T) {
	older := serverWith(nil)
	older.version = version.MajorMinor(1, 34)
	older.servesTaintRules = false
	delete(older.gates, features.VolumeLimitScaling)
	newer := serverWith(nil)
	newer.version = version.MajorMinor(1, 42)
	delete(newer.gates, features.DRAListTypeAttributes)
	for name, test := range map[string]struct {
		flag   string
		server apiServer
		want   gateValues
	}{
		"the same": {server: serverWith(nil), want: gateValues{}},
		"on and off": {
			server: serverWith(gateValues{features.DRANodeAllocatableResources: true, features.DRAConsumableCapacity: false}),
			want:   gateValues{features.DRANodeAllocatableResources: true, features.DRAConsumableCapacity: false},
		},
		"not those of the group cycle": {server: serverWith(gateValues{features.GenericWorkload: true, features.DRAWorkloadResourceClaims: true}), want: gateValues{}},
		"not against the command line, or what that needs": {
			flag:   "DRANodeAllocatableResources=false,DRAFractionalCapacityRange=true",
			server: serverWith(gateValues{features.DRANodeAllocatableResources: true, features.DRAConsumableCapacity: false}),
			want:   gateValues{},
		},
		"with those that need one that is off": {
			server: serverWith(gateValues{features.PodLevelResources: false}),
			want:   nil,
		},
		"one that an older server lacks is off":     {server: older, want: gateValues{features.VolumeLimitScaling: false, features.DRADeviceTaintRules: false}},
		"one that a newer server has dropped is on": {server: newer, want: gateValues{features.DRAListTypeAttributes: true}},
		"by its version if they cannot be read": {
			server: apiServer{version: newestKnown, servesTaintRules: true},
			want:   gateValues{features.DRAListTypeAttributes: true, features.DRANodeAllocatableResources: true, features.DRAOptionalNodeOperations: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			gates := gatesWith(t, test.flag)
			changes := changesFor(gates, test.server)
			if diff := cmp.Diff(test.want, changes); test.want != nil && diff != "" {
				t.Error(diff)
			}
			if err := gates.SetFromMap(changes.byName()); err != nil {
				t.Errorf("%v cannot be set: %v", changes, err)
			}
		})
	}
}

func TestGroupCycleIsTurnedOffWithAllThatNeedsIt(t *testing.T) {
	changes := withoutGroupCycle(gatesWith(t, "GenericWorkload=true,TopologyAwareWorkloadScheduling=true"))
	if diff := cmp.Diff(gateValues{features.GenericWorkload: false, features.TopologyAwareWorkloadScheduling: false}, changes); diff != "" {
		t.Error(diff)
	}
}

// serve stands in for an API server of a release that does not exist yet. It refuses to show its metrics.
func serve(t *testing.T, minor func() int32) rest.Interface {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/version":
			_, _ = fmt.Fprintf(w, `{"major": "1", "minor": "%d+"}`, minor())
		case "/metrics":
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = fmt.Fprint(w, `{"kind": "APIResourceList", "apiVersion": "v1"}`)
		}
	}))
	t.Cleanup(server.Close)
	return discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()
}

func TestUnknownReleaseIsNamedAtStartUp(t *testing.T) {
	for minor, warns := range map[int32]bool{38: false, 39: true} {
		logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		server, err := inspect(klog.NewContext(t.Context(), logger), serve(t, func() int32 { return minor }))
		if err != nil || server.gates != nil {
			t.Fatalf("got the gates %v and the error %v, want neither", server.gates, err)
		}
		if log := logger.GetSink().(ktesting.Underlier).GetBuffer().String(); strings.Contains(log, "newer than any") != warns {
			t.Errorf("1.%d: the log is %q", minor, log)
		}
	}
}

func TestUpgradeOfTheServerIsNoticed(t *testing.T) {
	var minor atomic.Int32
	minor.Store(34)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	upgraded := awaitUpgrade(ctx, serve(t, func() int32 { return minor.Add(1) }), builtFrom, time.Millisecond)
	if !upgraded || minor.Load() != 38 {
		t.Errorf("got %t at 1.%d, want true at 1.38", upgraded, minor.Load())
	}
}
