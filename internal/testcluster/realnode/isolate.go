//go:build linux

// Package realnode gives a test cluster nodes with a real kubelet, containerd and runc. It needs root.
//
// The test program, with the control plane, runs in a sandbox whose network has no link to the machine's.
// Each node is a sandbox inside that one. docs/nodes.md has the layout.
package realnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/sandbox"
)

const (
	// sandboxPrefix and the ID of the supervising process name the cluster's sandbox.
	sandboxPrefix = "lockstep-nodes-"
	// clusterWeight stands for the control plane and a dozen nodes. If they counted as one process, other work on the machine
	// could starve them until Leases run out.
	clusterWeight = 32
)

// Isolate runs this program again inside a sandbox, and returns only there, with the cluster's network laid out.
// The first process stays outside. It removes what the sandbox leaves, however that ends, and exits.
func Isolate() error {
	if isolated() {
		return layOutNetwork()
	}
	if os.Geteuid() != 0 {
		return errors.New("real nodes need root, to make namespaces and cgroups")
	}
	if err := supervise(); err != nil {
		return err
	}
	os.Exit(0)
	return nil
}

func isolated() bool {
	host, _ := os.Hostname()
	return os.Getpid() == 1 && strings.HasPrefix(host, sandboxPrefix)
}

func supervise() error {
	// With SIGPIPE among these, a reader of the output that has gone cannot end this process before it has cleaned up.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	if err := removeAbandonedCgroups(); err != nil {
		return err
	}
	name := sandboxPrefix + strconv.Itoa(os.Getpid())
	dir, err := os.MkdirTemp("", name+"-")
	if err != nil {
		return err
	}
	fmt.Printf("Real nodes run on cgroups v%d, in the sandbox %s\n", sandbox.CgroupVersion(), name)

	failure := runSandbox(ctx, name, dir)
	cleanUp := removeCgroup(name)
	if failure != nil && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("%w; the run's files are in %s", failure, dir), cleanUp)
	}
	return errors.Join(context.Cause(ctx), cleanUp, os.RemoveAll(dir))
}

// runSandbox returns when the sandbox has no process left. It kills them all if ctx ends.
func runSandbox(ctx context.Context, name, tempDir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := sandbox.Command(launcher(), sandbox.Spec{Name: name, Weight: clusterWeight, Argv: append([]string{self}, os.Args[1:]...)})
	// No proxy can be reached from the sandbox.
	cmd.Env = append(os.Environ(), "TMPDIR="+tempDir, "NO_PROXY=*")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// The sandbox dies with the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start a sandbox, which needs CAP_SYS_ADMIN and bin/testnode: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	return cmd.Wait()
}

func launcher() string {
	return testcluster.Binary("testnode")
}

func removeCgroup(name string) error {
	return testcluster.Eventually(context.Background(), func() error { return sandbox.RemoveCgroup(name) })
}

// removeAbandonedCgroups cleans up after supervisors that got SIGKILL. Their sandboxes died with them, and left empty cgroups.
func removeAbandonedCgroups() error {
	dirs, err := sandbox.Cgroups(sandboxPrefix + "*")
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		name := filepath.Base(dir)
		if _, err := os.Stat("/proc/" + strings.TrimPrefix(name, sandboxPrefix)); err == nil {
			continue
		}
		if err := sandbox.RemoveCgroup(name); err != nil {
			return err
		}
	}
	return nil
}
