package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
)

// Process is a child process whose output goes to a file.
type Process struct {
	LogFile string

	cmd          *exec.Cmd
	exited       chan struct{}
	exitExpected atomic.Bool
}

// Run starts a program that lives no longer than the cluster, and that Check watches.
func (c *Cluster) Run(program string, args ...string) (*Process, error) {
	return c.RunWithEnv(os.Environ(), program, args...)
}

// RunWithEnv is Run with only these environment variables.
func (c *Cluster) RunWithEnv(env []string, program string, args ...string) (*Process, error) {
	cmd := exec.Command(program, args...) //nolint:gosec // Running the caller's program is the point.
	cmd.Env = env
	cmd.SysProcAttr = childAttributes()
	return c.RunCommand(cmd)
}

// RunCommand is Run for a command that the caller has prepared. It is up to its SysProcAttr that it dies with this process.
func (c *Cluster) RunCommand(cmd *exec.Cmd) (*Process, error) {
	program := cmd.Path
	if _, err := os.Stat(program); err != nil {
		return nil, fmt.Errorf("%w; `make tools build` builds it", err)
	}
	log, err := os.CreateTemp(c.Dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, fmt.Errorf("create the log of %s: %w", program, err)
	}
	defer func() { _ = log.Close() }()

	cmd.Stdout = log
	cmd.Stderr = log
	p := &Process{LogFile: log.Name(), cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go p.supervise(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

func (p *Process) supervise(started chan<- error) {
	// Linux sends the parent-death signal when the thread that forked ends, so that thread has to outlive the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // The outcome stays in ProcessState.
	}
}

// Kill ends the process at once, as a crash would. It may have ended already.
func (p *Process) Kill() {
	if !p.hasExited() {
		p.exitExpected.Store(true)
		_ = p.cmd.Process.Kill()
	}
	<-p.exited
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() error {
	p.exitExpected.Store(true)
	return p.cmd.Process.Signal(syscall.SIGTERM)
}

// Wait returns the exit code, once there is one. Check does not count this exit as a fault.
func (p *Process) Wait(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	return p.WaitIndefinitely(ctx)
}

// WaitIndefinitely is Wait for a process that may run for as long as ctx lasts.
func (p *Process) WaitIndefinitely(ctx context.Context) (int, error) {
	p.exitExpected.Store(true)
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for the exit of %s: %w", p, ctx.Err())
	}
}

// Log returns the output so far.
func (p *Process) Log() (string, error) {
	content, err := os.ReadFile(p.LogFile)
	return string(content), err
}

// crashReport matches what the runtime, the race detector and Kubernetes' recovery handlers print, and the stacks that follow.
// They belong in the error, because the logs of a CI run are gone afterwards.
var crashReport = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE|E.*Observed a panic).*(\n.*){0,80}`)

// Check reports a panic, a data race, or an exit that nobody asked for.
func (p *Process) Check() error {
	log, err := p.Log()
	if err != nil {
		return err
	}
	var faults []error
	if report := crashReport.FindString(log); report != "" {
		faults = append(faults, fmt.Errorf("%s reported: %.10000s", p, report))
	}
	if p.hasExited() && !p.exitExpected.Load() {
		faults = append(faults, p.exitError())
	}
	return errors.Join(faults...)
}

func (p *Process) String() string {
	return fmt.Sprintf("%s (log: %s)", filepath.Base(p.cmd.Path), p.LogFile)
}

func (p *Process) exitError() error {
	log, _ := p.Log()
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return fmt.Errorf("%s ended with %s: %s", p, p.cmd.ProcessState, lines[len(lines)-1])
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
