package plugin

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	largeNodes      = 5_000
	largeGangs      = 10_000
	largeNamespaces = 50
)

// BenchmarkLargeCluster times the commands where half of 10,000 gangs of two pods run, on 5,000 nodes that each have a pod without devices too.
func BenchmarkLargeCluster(b *testing.B) {
	f := fixture.New(b, fixture.StartCluster(b, testcluster.Options{Kubelets: true}))
	fillLargeCluster(b, f)
	for _, command := range []string{"status", "queue -A", "queue -n team-7", "why -n team-7 job-9007", "nodes"} {
		b.Run(strings.ReplaceAll(command, " ", "_"), func(b *testing.B) {
			for b.Loop() {
				cmd := f.Cluster.PluginCommand(b.Context(), f.Cluster.Kubeconfig, strings.Fields(command)...)
				cmd.Stderr = os.Stderr
				fixture.Must(b, cmd.Start())
				awaitExit(b, cmd)
			}
		})
	}
	b.Run("ui", func(b *testing.B) {
		for b.Loop() {
			timePage(b, f)
		}
	})
}

// timePage reports how long it takes from the start of the command until it serves the line, and until it serves the map.
func timePage(b *testing.B, f *fixture.Fixture) {
	began := time.Now()
	cmd := f.Cluster.PluginCommand(b.Context(), f.Cluster.Kubeconfig, "ui")
	out, err := cmd.StdoutPipe()
	fixture.Must(b, err)
	fixture.Must(b, cmd.Start())
	address, err := bufio.NewReader(out).ReadString('\n')
	fixture.Must(b, err)
	for _, page := range []struct{ path, text string }{{"line", "podgroup/job-"}, {"racks", "rack-1"}} {
		fixture.Must(b, testcluster.Eventually(b.Context(), func() error { return pageHas(strings.TrimSpace(address)+page.path, page.text) }))
		b.ReportMetric(time.Since(began).Seconds(), "s-to-"+page.path)
	}
	time.AfterFunc(100*time.Millisecond, func() { _ = cmd.Process.Signal(os.Interrupt) })
	awaitExit(b, cmd)
}

// awaitExit reports the most memory that the command has had. What the kernel says after its end would include that of this process.
func awaitExit(b *testing.B, cmd *exec.Cmd) {
	process, err := procfs.NewProc(cmd.Process.Pid)
	fixture.Must(b, err)
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	var peak uint64
	for {
		select {
		case err := <-exited:
			fixture.Must(b, err)
			b.ReportMetric(float64(peak>>20), "peak-MiB")
			return
		case <-time.After(10 * time.Millisecond):
			if status, err := process.NewStatus(); err == nil {
				peak = max(peak, status.VmHWM)
			}
		}
	}
}

func pageHas(address, text string) error {
	response, err := http.Get(address) //nolint:gosec // The plugin has printed it.
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Contains(body, []byte(text)) {
		err = fmt.Errorf("%s lacks %q", address, text)
	}
	return err
}

func fillLargeCluster(b *testing.B, f *fixture.Fixture) {
	var objects []client.Object
	for i := range largeNamespaces {
		name := fmt.Sprint("team-", i)
		f.Must(f.Cluster.CreateNamespace(b.Context(), name))
	}
	for i := range largeNodes {
		node := testcluster.Node(fmt.Sprint("gpu-", i), 8, map[string]string{rackLabel: fmt.Sprint("rack-", i/16)})
		agent := testcluster.Pod(f.Namespace, "agent-"+node.Name, 0)
		agent.Spec.NodeName = node.Name
		objects = append(objects, node, agent)
	}
	for i := range largeGangs {
		namespace := fmt.Sprint("team-", i%largeNamespaces)
		name := fmt.Sprint("job-", i)
		objects = append(objects, testcluster.PodGroup(namespace, name, 2),
			testcluster.Member(namespace, name+"-0", name, 4), testcluster.Member(namespace, name+"-1", name, 4))
	}
	var creators errgroup.Group
	creators.SetLimit(16)
	for _, object := range objects {
		creators.Go(func() error { return f.Cluster.Create(b.Context(), object) })
	}
	f.Must(creators.Wait())
	f.StartLockstep(testcluster.SchedulerOptions{})

	// The scheduler writes an Event and a condition for each pod, long after the groups say all that there is to see.
	const quietWrites = 100
	for before := -quietWrites; ; {
		time.Sleep(10 * time.Second)
		written := writesSoFar(b, f)
		if written-before < quietWrites {
			break
		}
		before = written
	}
	f.AwaitPlugin(f.Cluster.Kubeconfig, `40000 +40000 .*The line has 5000 gangs`, "status")
}

// writesSoFar returns etcd's revision.
func writesSoFar(b *testing.B, f *fixture.Fixture) int {
	var namespaces corev1.NamespaceList
	f.Must(f.Cluster.List(b.Context(), &namespaces))
	revision, err := strconv.Atoi(namespaces.ResourceVersion)
	f.Must(err)
	return revision
}
