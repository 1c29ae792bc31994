//go:build linux

package realnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net/rpc"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/agent"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode/sandbox"
)

// NodeSpec describes a node. It has the machine's CPUs and memory.
type NodeSpec struct {
	Name   string
	GPUs   int
	Labels labels.Set
	// Taint, unless empty, is as for kubectl: KEY=VALUE:EFFECT.
	Taint string
}

// Node is a sandbox that runs containerd, a kubelet and a device plugin.
type Node struct {
	NodeSpec
	// Dir holds the node's configuration, and its /var/log as the directory log.
	Dir string

	cluster *Cluster
	subnet  subnet
	process *testcluster.Process
	agent   *rpc.Client
}

// StartNode returns once the node takes pods, with all its GPUs.
func (c *Cluster) StartNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	number := c.subnets.Add(1)
	if number > math.MaxUint8 {
		return nil, errors.New("the cluster has no subnet left for a node")
	}
	n := &Node{NodeSpec: spec, Dir: filepath.Join(c.Dir, spec.Name), cluster: c, subnet: subnet(number)}
	if err := n.start(ctx); err != nil {
		return nil, fmt.Errorf("start node %s, whose logs are in %s: %w", n.Name, n.Dir, err)
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) (err error) {
	if err := n.writeConfig(); err != nil {
		return err
	}
	cmd := sandbox.Command(launcher(), sandbox.Spec{Name: n.Name, Weight: 1, Argv: []string{launcher(), agent.RunCommand, strconv.Itoa(n.GPUs)}})
	cmd.Dir = n.Dir
	if n.process, err = n.cluster.RunCommand(cmd); err != nil {
		return err
	}
	if err := n.subnet.connect(n.process.PID()); err != nil {
		return err
	}
	// Until the agent listens, the node's /run may still be the machine's, so nothing else is tried first.
	if err := n.await(ctx, func() (err error) {
		n.agent, err = rpc.Dial("unix", n.path(agent.Socket))
		return err
	}); err != nil {
		return err
	}
	if err := n.await(ctx, func() error { return n.ctr(ctx, n.cluster.busybox, "images", "import", "-") }); err != nil {
		return err
	}
	if err := n.StartKubelet(); err != nil {
		return err
	}
	return n.AwaitReady(ctx)
}

// AwaitReady waits until the Node is ready, has lost the taints that say otherwise, and offers all its GPUs.
func (n *Node) AwaitReady(ctx context.Context) error {
	return n.await(ctx, func() error {
		var node corev1.Node
		if err := n.cluster.Get(ctx, client.ObjectKey{Name: n.Name}, &node); err != nil {
			return err
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
		})
		tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
		})
		gpus := node.Status.Allocatable[testcluster.GPU]
		if !ready || tainted || gpus.Value() != int64(n.GPUs) {
			return fmt.Errorf("node %s has %s GPUs, the taints %v and the conditions %v", n.Name, &gpus, node.Spec.Taints, node.Status.Conditions)
		}
		return nil
	})
}

// await is testcluster.Eventually, but gives up as soon as the node has died.
func (n *Node) await(ctx context.Context, check func() error) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	return testcluster.Eventually(ctx, func() error {
		if death := n.process.Check(); death != nil {
			giveUp()
			return death
		}
		return check()
	})
}

// Stop ends all that runs on the node, and deletes the Node.
func (n *Node) Stop(ctx context.Context) error {
	n.process.Kill()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	return errors.Join(n.agent.Close(), removeCgroup(n.Name), client.IgnoreNotFound(n.cluster.Delete(ctx, node)))
}

// StartKubelet starts the kubelet again after KillKubelet, and does not wait for it.
func (n *Node) StartKubelet() error {
	flags := []string{"--v=2", "--node-ip=" + n.subnet.nodeIP().String(), "--node-labels=" + n.Labels.String()}
	if n.Taint != "" {
		flags = append(flags, "--register-with-taints="+n.Taint)
	}
	return n.agent.Call("Agent.StartKubelet", flags, nil)
}

// KillKubelet returns once the kubelet is dead. Its containers go on running.
func (n *Node) KillKubelet() error {
	return n.agent.Call("Agent.KillKubelet", struct{}{}, nil)
}

// SetUnhealthyGPUs has the device plugin report so many GPUs as unhealthy. The Node shows that up to ten seconds later.
func (n *Node) SetUnhealthyGPUs(count int) error {
	return n.agent.Call("Agent.SetUnhealthyGPUs", count, nil)
}

// HealthyGPUs asks the kubelet itself how many GPUs it would give to pods.
func (n *Node) HealthyGPUs(ctx context.Context) (int, error) {
	socket := n.path("/var/lib/kubelet/pod-resources/kubelet.sock")
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	allocatable, err := podresources.NewPodResourcesListerClient(conn).GetAllocatableResources(ctx, &podresources.AllocatableResourcesRequest{})
	if err != nil {
		return 0, fmt.Errorf("ask the kubelet of %s for its devices: %w", n.Name, err)
	}
	count := 0
	for _, devices := range allocatable.Devices {
		count += len(devices.DeviceIds)
	}
	return count, nil
}

// AddImage gives this node an image that no registry has. It is Busybox under another name.
func (n *Node) AddImage(ctx context.Context, name string) error {
	return n.ctr(ctx, nil, "images", "tag", Busybox, name)
}

// KillContainer sends SIGKILL to a container, by the ID that its pod's status gives.
func (n *Node) KillContainer(ctx context.Context, id string) error {
	return n.ctr(ctx, nil, "tasks", "kill", "--signal=SIGKILL", strings.TrimPrefix(id, "containerd://"))
}

// ctr runs containerd's client against this node.
func (n *Node) ctr(ctx context.Context, input []byte, args ...string) error {
	flags := []string{"--address=" + n.path("/run/containerd/containerd.sock"), "--namespace=k8s.io"}
	cmd := exec.CommandContext(ctx, testcluster.Path("bin", "runtime", "ctr"), append(flags, args...)...) //nolint:gosec // A program in our own bin.
	cmd.Stdin = bytes.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ctr %v on %s: %w: %s", args, n.Name, err, out)
	}
	return nil
}

// path returns how a file of the node is reached from the cluster's sandbox.
func (n *Node) path(onNode string) string {
	return fmt.Sprintf("/proc/%d/root%s", n.process.PID(), onNode)
}
