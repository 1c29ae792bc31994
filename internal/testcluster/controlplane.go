package testcluster

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	loopback = "127.0.0.1"
	etcdData = "etcd"
	// ServiceIP is the address of the Service "kubernetes", at which pods look for the API server.
	ServiceIP = "10.96.0.1"
)

func (c *Cluster) startControlPlane(ctx context.Context, options Options, auditFlags []string) error {
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	etcdURL := "http://" + net.JoinHostPort(loopback, ports[0])
	peerURL := "http://" + net.JoinHostPort(loopback, ports[1])
	if _, err := c.Run(Binary("etcd"),
		"--data-dir="+filepath.Join(c.Dir, etcdData),
		"--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync",
		"--log-level=warn",
	); err != nil {
		return err
	}
	address := loopback
	port := ports[2]
	if options.RealKubelets {
		// With the API server at the Service's own address, pods need no kube-proxy.
		address = ServiceIP
		port = "443"
	}
	if err := c.connect("https://" + net.JoinHostPort(address, port)); err != nil {
		return err
	}
	return c.startAPIServer(ctx, slices.Concat(c.credentials.servingFlags(port), []string{
		"--bind-address=" + address,
		"--etcd-servers=" + etcdURL,
		"--token-auth-file=" + c.credentials.tokenFile,
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-signing-key-file=" + c.credentials.keyFile,
		"--service-account-key-file=" + c.credentials.keyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		// The kubernetes Service can have neither address as its endpoint.
		"--advertise-address=" + address,
		"--endpoint-reconciler-type=none",
	}, options.nodeAPIFlags(c.credentials), auditFlags, options.APIServerFlags))
}

func (c *Cluster) startAPIServer(ctx context.Context, flags []string) (err error) {
	if c.apiServer, err = c.Run(Binary("kube-apiserver"), flags...); err != nil {
		return err
	}
	return c.awaitReady(ctx, c.apiServer, c.Config.Host+"/readyz")
}

// RestartAPIServer kills kube-apiserver and returns once a new one is ready, on the same port and with the same data.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx, c.apiServer.cmd.Args[1:])
}

func (c *Cluster) startControllerManager(ctx context.Context, extraFlags []string) error {
	ports, err := FreePorts(1)
	if err != nil {
		return err
	}
	process, err := c.Run(Binary("kube-controller-manager"), append(slices.Concat(c.credentials.servingFlags(ports[0]), extraFlags),
		"--kubeconfig="+c.Kubeconfig,
		"--leader-elect=false",
		"--root-ca-file="+c.credentials.certFile,
		"--flex-volume-plugin-dir="+filepath.Join(c.Dir, "flex-volumes"),
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	)...)
	if err != nil {
		return err
	}
	return c.awaitReady(ctx, process, "https://"+net.JoinHostPort(loopback, ports[0])+"/healthz")
}

// InstallCRDs creates or updates the CRDs in the given files and directories, and waits until they are served.
func (c *Cluster) InstallCRDs(paths ...string) error {
	options := envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true, MaxTime: Patience, PollInterval: 50 * time.Millisecond}
	if _, err := envtest.InstallCRDs(c.Config, options); err != nil {
		return fmt.Errorf("install the CRDs of %v: %w", paths, err)
	}
	return nil
}

// Kubectl runs kubectl against the cluster and returns its standard output.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	flags := []string{"--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + filepath.Join(c.Dir, "kubectl")}
	cmd := exec.CommandContext(ctx, Binary("kubectl"), append(flags, args...)...) //nolint:gosec // Our own build of kubectl.
	var stderr bytes.Buffer
	cmd.Dir = root()
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %v: %w: %s", args, err, &stderr)
	}
	return string(out), nil
}

// FreePorts returns n different loopback ports that were free a moment ago.
func FreePorts(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer func() { _ = listener.Close() }()
		if _, ports[i], err = net.SplitHostPort(listener.Addr().String()); err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
	}
	return ports, nil
}
