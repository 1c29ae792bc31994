// Package operators_test applies the recipes of docs/operators.md, with Lockstep installed from its chart.
// With the flag -operators, which `make test-operators` sets, it runs the real operators.
package operators_test

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// raySchedulerName is a constant in KubeRay.
const raySchedulerName = "scheduler-plugins-scheduler"

var (
	runOperators = flag.Bool("operators", false, "also run the tests that need the programs in bin/operators")

	cluster *testcluster.Cluster

	clusterOptions = fixture.ForRelease(testcluster.Options{ControllerManager: true})
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == sparkSubmit {
		if err := submitDriver(os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	fixture.Main(m, clusterOptions, func(f *fixture.Fixture) {
		cluster = f.Cluster
		setUp(f)
	})
}

func setUp(f *fixture.Fixture) (controller *fixture.Replica) {
	f.Install("--set=extraSchedulerNames={" + raySchedulerName + "}")
	f.StartReplica(fixture.Scheduler)
	controller = f.StartReplica(fixture.Controller)
	f.Kubectl("create", "priorityclass", urgent, "--value=100")
	return controller
}
