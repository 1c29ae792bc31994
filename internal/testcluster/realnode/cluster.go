//go:build linux

package realnode

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const registryPort = "5000"

// Registry is the address of the cluster's OCI registry, for the test program and the nodes alike. It speaks plain HTTP.
const Registry = controlPlaneIP + ":" + registryPort

// Cluster is a test cluster with what real nodes need around them: kube-scheduler, DNS and a registry.
type Cluster struct {
	*testcluster.Cluster

	busybox []byte
	subnets atomic.Uint32
}

// Extend adds those to a cluster that was started after Isolate, with the option RealKubelets. They run until the program ends.
func Extend(ctx context.Context, cluster *testcluster.Cluster) (*Cluster, error) {
	if !isolated() {
		return nil, errors.New("real nodes run only after Isolate")
	}
	busybox, err := busyboxArchive(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := cluster.Run(testcluster.Binary("kube-scheduler"), "--kubeconfig="+cluster.Kubeconfig, "--leader-elect=false", "--secure-port=0"); err != nil {
		return nil, err
	}
	dns, err := net.ListenPacket("udp", net.JoinHostPort(controlPlaneIP, "53"))
	if err != nil {
		return nil, fmt.Errorf("serve DNS: %w", err)
	}
	go serveDNS(dns, cluster)
	if err := startRegistry(ctx, cluster); err != nil {
		return nil, err
	}
	return &Cluster{Cluster: cluster, busybox: busybox}, nil
}

// startRegistry runs bin/registry, which listens on loopback, behind a proxy that the nodes can reach.
func startRegistry(ctx context.Context, cluster *testcluster.Cluster) error {
	if _, err := cluster.Run(testcluster.Binary("registry"), "-port="+registryPort); err != nil {
		return err
	}
	backend := &url.URL{Scheme: "http", Host: net.JoinHostPort("127.0.0.1", registryPort)}
	listener, err := net.Listen("tcp", Registry)
	if err != nil {
		return fmt.Errorf("serve the registry: %w", err)
	}
	proxy := http.Server{Handler: httputil.NewSingleHostReverseProxy(backend), ReadHeaderTimeout: time.Minute}
	go func() { _ = proxy.Serve(listener) }() // A push or a pull reports its failure.
	return testcluster.Eventually(ctx, func() error {
		conn, err := net.Dial("tcp", backend.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
