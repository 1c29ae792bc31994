//go:build linux

// Package nodes_test installs the packaged chart and its image on real kubelets, containerd and runc, and runs Jobs there.
// It needs root, and skips every test without the flag -nodes, which `make test-nodes` sets.
package nodes_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode"
)

// urgent is a PriorityClass.
const urgent = "urgent"

var (
	runNodes = flag.Bool("nodes", false, "run the tests, which need root and what `make test-nodes` puts in bin")

	cluster *realnode.Cluster
	// systemNodes have no GPUs and no taint, so Lockstep's own pods run there.
	systemNodes []*realnode.Node
	// chart is the path of the packaged chart.
	chart string
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !*runNodes {
		os.Exit(m.Run())
	}
	if err := realnode.Isolate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fixture.Main(m, testcluster.Options{
		RealKubelets:   true,
		SkipCRDs:       true,
		AuditNamespace: fixture.ReleaseNamespace,
		APIServerFlags: []string{"--admission-control-config-file=" + testcluster.Path("test", "nodes", "testdata", "restricted.yaml")},
	}, setUp)
}

func setUp(f *fixture.Fixture) {
	ctx := context.Background()
	var err error
	cluster, err = realnode.Extend(ctx, f.Cluster)
	f.Must(err)
	systemNodes, err = startNodes(ctx, realnode.NodeSpec{Name: "system-0"}, realnode.NodeSpec{Name: "system-1"})
	f.Must(err)
	chart, err = publish(ctx)
	f.Must(err)
	f.Kubectl("create", "priorityclass", urgent, "--value=100")
	install(f)
	f.Must(refusesUnrestrictedPods(ctx))
}

// refusesUnrestrictedPods shows that the chart's pods have had to pass the Restricted level.
func refusesUnrestrictedPods(ctx context.Context) error {
	_, err := cluster.Kubectl(ctx, "run", "unrestricted", "--image=busybox", "--dry-run=server", "--namespace="+fixture.ReleaseNamespace)
	if !strings.Contains(fmt.Sprint(err), `violates PodSecurity "restricted`) {
		return errors.Join(errors.New("the Restricted level is not enforced"), err)
	}
	return nil
}

// startNodes starts nodes side by side.
func startNodes(ctx context.Context, specs ...realnode.NodeSpec) ([]*realnode.Node, error) {
	nodes := make([]*realnode.Node, len(specs))
	var starting errgroup.Group
	for i, spec := range specs {
		starting.Go(func() (err error) {
			nodes[i], err = cluster.StartNode(ctx, spec)
			return err
		})
	}
	return nodes, starting.Wait()
}

// publish runs the README's `make dist` against the cluster's registry, and returns the path of the chart.
func publish(ctx context.Context) (string, error) {
	dist := filepath.Join(cluster.Dir, "dist")
	cmd := exec.CommandContext(ctx, "make", "dist", "IMAGE="+realnode.Registry+"/lockstep:test", "PUSH=1", //nolint:gosec // Our own Makefile.
		"HELM_PUSH_FLAGS=--plain-http", "ARCHS="+runtime.GOARCH, "PLUGIN_PLATFORMS=linux-"+runtime.GOARCH, "DIST="+dist)
	cmd.Dir = testcluster.Path()
	// The make that runs the tests must not pass its own settings on, nor the developer's credentials reach the registry.
	cmd.Env = append(os.Environ(), "MAKEFLAGS=", "DOCKER_CONFIG="+cluster.Dir, "HELM_CONFIG_HOME="+cluster.Dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	charts, err := filepath.Glob(filepath.Join(dist, "lockstep-*.tgz"))
	if err != nil || len(charts) != 1 {
		return "", fmt.Errorf("want one chart in %s, got %v", dist, charts)
	}
	return charts[0], nil
}
