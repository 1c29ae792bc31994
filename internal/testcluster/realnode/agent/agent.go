//go:build linux

// Package agent is process 1 of a real node. It lays out the node's files, runs containerd, the kubelet and a device plugin,
// and does to them what a test asks for over net/rpc.
package agent

import (
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
)

// RunCommand is the first argument with which a program must call Run.
const RunCommand = "agent"

// The paths on a node.
const (
	// Socket is where the agent listens.
	Socket = "/run/lockstep-testnode.sock"
	// ConfigDir shows the agent's working directory, which must hold containerd.toml, kubelet.yaml, kubeconfig and a directory log.
	ConfigDir = "/run/config"
	// RuntimeDir holds containerd, runc and the CNI plugins.
	RuntimeDir = binDir + "/runtime"

	binDir = "/run/bin"
	logDir = "/var/log"
)

// Agent serves the calls of a test. Its exported methods have the form that net/rpc wants.
type Agent struct {
	devices *devicePlugin

	// mu keeps the reaper from seeing a child's exit before its start has been recorded.
	mu         sync.Mutex
	containerd *os.Process
	kubelet    *os.Process
}

// Run makes this sandbox a node with so many GPUs. The kubelet starts when it is asked for.
// Run returns if containerd or the kubelet exits unasked.
func Run(gpus int) error {
	if os.Getpid() != 1 {
		return errors.New("not in a sandbox")
	}
	if err := mountNode(); err != nil {
		return err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	containerd, err := start(RuntimeDir+"/containerd", "--config="+ConfigDir+"/containerd.toml")
	if err != nil {
		return err
	}
	a := &Agent{devices: newDevicePlugin(gpus), containerd: containerd}
	go a.devices.run()

	if err := rpc.Register(a); err != nil {
		return err
	}
	listener, err := net.Listen("unix", Socket)
	if err != nil {
		return err
	}
	go rpc.Accept(listener)
	for {
		<-exits
		if err := a.reap(); err != nil {
			return err
		}
	}
}

// StartKubelet starts the kubelet and does not wait for it.
func (a *Agent) StartKubelet(flags []string, _ *struct{}) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.kubelet != nil {
		return errors.New("the kubelet runs already")
	}
	a.kubelet, err = start(binDir+"/kubelet", append(flags, "--config="+ConfigDir+"/kubelet.yaml", "--kubeconfig="+ConfigDir+"/kubeconfig")...)
	return err
}

// KillKubelet returns once the kubelet is dead. Its containers go on running.
func (a *Agent) KillKubelet(struct{}, *struct{}) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.kubelet == nil {
		return errors.New("the kubelet does not run")
	}
	if err := a.kubelet.Kill(); err != nil {
		return err
	}
	_, err := a.kubelet.Wait()
	a.kubelet = nil
	return err
}

// SetUnhealthyGPUs makes so many GPUs unhealthy, and the others healthy. The kubelet hears of it a moment later.
func (a *Agent) SetUnhealthyGPUs(count int, _ *struct{}) error {
	a.devices.setUnhealthy(count)
	return nil
}

// reap collects every child that has exited. As process 1, the agent also inherits containerd's shims.
func (a *Agent) reap() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case err != nil:
			return fmt.Errorf("wait for children: %w", err)
		case pid == 0:
			return nil
		case pid == a.containerd.Pid:
			return errors.New("containerd has exited")
		case a.kubelet != nil && pid == a.kubelet.Pid:
			return errors.New("the kubelet has exited")
		}
	}
}

// start runs a program whose output is appended to a log of its name.
func start(program string, args ...string) (*os.Process, error) {
	path := filepath.Join(logDir, filepath.Base(program)+".log")
	log, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	return os.StartProcess(program, append([]string{program}, args...), &os.ProcAttr{
		Dir: "/",
		// The kubelet calls the machine's mount and umount.
		Env:   []string{"PATH=" + RuntimeDir + ":/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR=/run"},
		Files: []*os.File{nil, log, log},
	})
}
