package testcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Outcome is what a program has printed, and its exit code.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// PluginCommand returns `kubectl lockstep` as a user runs it: through kubectl, which finds the plugin on the PATH.
func (c *Cluster) PluginCommand(ctx context.Context, kubeconfig string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Binary("kubectl"), append([]string{"lockstep"}, args...)...) //nolint:gosec // Our own build of kubectl.
	cmd.Env = append(os.Environ(), "PATH="+Path("bin"), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl"))
	return cmd
}

// Plugin runs `kubectl lockstep` to its end. It fails only if that cannot be started.
func (c *Cluster) Plugin(ctx context.Context, kubeconfig string, args ...string) (Outcome, error) {
	var stdout, stderr bytes.Buffer
	cmd := c.PluginCommand(ctx, kubeconfig, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		return Outcome{}, fmt.Errorf("kubectl lockstep %v: %w", args, err)
	}
	return Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}, nil
}
