package api_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestTheLastTenRunsAreKeptThoughNoWriteGetsThrough(t *testing.T) {
	_, proxy := startProxiedController(t, cluster)
	e := newEnv(t, cluster)
	e.AddPodGroup("a", 1)
	e.await("a", "WaitingForMembers")
	var refusing atomic.Bool
	refusing.Store(true)
	proxy.Refuse(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Verb == "update" && refusing.Load()
	})
	for i := range 12 {
		name := fmt.Sprint("a", i)
		e.start(name)
		e.setPhaseOf(corev1.PodFailed, name)
		e.remove(name)
	}
	refusing.Store(false)
	for i, run := range e.AwaitRuns("a", strings.Repeat("Failed 1, ", 9)+"Failed 1").Runs {
		if want := fmt.Sprintf("member a%d failed", i+2); !strings.HasPrefix(run.Message, want) {
			t.Errorf("run %d says %q, want %q", i, run.Message, want)
		}
	}
}

func TestRunsOutlastTheController(t *testing.T) {
	controller := startController(t, cluster)
	e := newEnv(t, cluster)
	for _, group := range []string{"a", "b", "c"} {
		e.AddPodGroup(group, 2)
		e.start(group+"0", group+"1")
	}
	e.AwaitRuns("a", "runs 2")
	e.AwaitRuns("b", "runs 2")
	steady := e.AwaitRuns("c", "runs 2")

	controller.Kill()
	e.setPhaseOf(corev1.PodSucceeded, "a0", "a1")
	e.remove("b0", "b1")
	// The pods' times are in whole seconds.
	time.Sleep(time.Second)
	e.start("a2", "a3", "b2", "b3")
	startController(t, cluster)
	e.AwaitRuns("a", "Succeeded 2, runs 2")
	e.AwaitRuns("b", "Unknown 2, runs 2")
	if diff := cmp.Diff(steady, e.AwaitRuns("c", "runs 2")); diff != "" {
		t.Errorf("the run that went on has changed:\n%s", diff)
	}
}

func TestRunsSurviveAWriterThatDropsThem(t *testing.T) {
	startController(t, cluster)
	e := newEnv(t, cluster)
	pg := e.AddPodGroup("a", 1)
	e.start("a0")
	e.remove("a0")
	before := e.AwaitRuns("a", "Deleted 1")
	e.EditStatus(pg, func() { pg.Status.Runs = nil })
	if diff := cmp.Diff(before, e.AwaitRuns("a", "Deleted 1")); diff != "" {
		t.Error(diff)
	}
}

func TestARunCostsOneWriteAtItsStartAndOneAtItsEnd(t *testing.T) {
	e := newEnv(t, cluster)
	e.AddPodGroup("a", 2)
	e.start("a0", "a1")
	_, proxy := startProxiedController(t, cluster)
	expectWrites := func(want int) {
		t.Helper()
		letTimePass(t, cluster)
		if writes := proxy.Writes(e.Namespace); len(writes) != want {
			t.Errorf("want %d writes, got %v", want, writes)
		}
	}
	e.await("a", "Running 2/2/2/0/0")
	expectWrites(1)
	e.setPhaseOf(corev1.PodSucceeded, "a0", "a1")
	e.await("a", "Finished")
	expectWrites(2)
	e.AwaitRuns("a", "Succeeded 2")
}

func TestRunsAreKeptWithoutTheRightToReadClaims(t *testing.T) {
	proxy := fixture.StartProxy(t, cluster)
	proxy.Refuse(func(r testcluster.Request) bool {
		return r.Resource == "resourceclaims" || r.Resource == "deviceclasses"
	})
	startController(t, cluster, "--kubeconfig="+proxy.Kubeconfig)
	e := newEnv(t, cluster)
	e.AddPodGroup("a", 1)
	e.start("a0")
	e.AwaitRuns("a", "runs 1")
}
