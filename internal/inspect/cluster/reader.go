// Package cluster reads what `kubectl lockstep` shows, with the caller's own rights, once or continuously.
// Where the caller may read less than was asked for, it reads what it can, and says so in [view.Access].
package cluster

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/client-go/rest"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
)

// Needs says what to read besides the Overview.
type Needs struct {
	// Jobs are the groups, the plain pods and the Teams. Nodes needs them too, and adds the nodes and the pods on them.
	Jobs, Nodes bool
	// Namespace is the one whose jobs are read. With AllNamespaces, it is read if the caller may not read all.
	Namespace     string
	AllNamespaces bool
}

// Reader reads one cluster.
type Reader struct {
	host      string
	core      coreclient.CoreV1Interface
	resources resourceclient.ResourceV1Interface
	leases    coordinationclient.CoordinationV1Interface
	groups    versioned.Interface
}

// NewReader sends no request yet.
func NewReader(config *rest.Config) (*Reader, error) {
	config = rest.CopyConfig(config)
	// The API server's own limits apply. That of the client would only space out the pages of a list.
	config.QPS = -1
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	r := &Reader{host: config.Host}
	if r.groups, err = versioned.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	// These cannot fail with a configuration that has just served.
	r.core, _ = coreclient.NewForConfigAndClient(config, httpClient)
	r.resources, _ = resourceclient.NewForConfigAndClient(config, httpClient)
	r.leases, _ = coordinationclient.NewForConfigAndClient(config, httpClient)
	return r, nil
}

// Host returns the address of the API server.
func (r *Reader) Host() string { return r.host }

// Read lists the objects once. An error is one line that names the cause.
func (r *Reader) Read(ctx context.Context, needs Needs) (*view.Objects, error) {
	s, err := r.plan(ctx, needs)
	if err != nil {
		return nil, err
	}
	group, listing := errgroup.WithContext(ctx)
	for _, f := range s.feeds {
		group.Go(func() error { return r.explain(f.list(listing)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s.objects(ctx), nil
}
