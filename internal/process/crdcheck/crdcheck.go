// Package crdcheck finds out which of Lockstep's CRDs a cluster serves, and tells the user how to get the rest.
// It reads only discovery and OpenAPI, which every authenticated client may.
package crdcheck

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// installCommand installs or upgrades the CRDs, from a clone of the repository.
const installCommand = "kubectl apply --server-side --force-conflicts -f config/crd"

const (
	// A CRD that was applied a moment ago is not served yet.
	podGroupPatience = 5 * time.Second
	otherPatience    = time.Second
	retryInterval    = 50 * time.Millisecond

	// watchInterval is the pause between two looks for a CRD that is known to be missing.
	watchInterval = 5 * time.Second
)

var podGroups = schedulingv1alpha1.SchemeGroupVersion.WithResource("podgroups")

// The resources that both programs can start without.
var (
	GangGroups       = lockstepv1alpha1.SchemeGroupVersion.WithResource("ganggroups")
	GangTemplates    = lockstepv1alpha1.SchemeGroupVersion.WithResource("gangtemplates")
	Teams            = lockstepv1alpha1.SchemeGroupVersion.WithResource("teams")
	NodeReservations = lockstepv1alpha1.SchemeGroupVersion.WithResource("nodereservations")
	Overviews        = lockstepv1alpha1.SchemeGroupVersion.WithResource("overviews")
)

// Served says which optional kinds the cluster serves.
type Served struct {
	GangGroups, GangTemplates, Teams, NodeReservations, Overviews bool
}

// Check fails if the cluster serves no PodGroups. If it serves an older PodGroup schema or lacks another kind,
// Check logs the command that fixes it.
func Check(ctx context.Context, config *rest.Config) (Served, error) {
	client, err := restClient(config)
	if err != nil {
		return Served{}, err
	}
	found, err := await(ctx, client, podGroups, podGroupPatience)
	if err != nil {
		return Served{}, err
	}
	if !found {
		return Served{}, fmt.Errorf("the CRD %s is not installed: install the Helm chart, or run %q in a clone of Lockstep",
			podGroups.GroupResource(), installCommand)
	}
	logger := klog.FromContext(ctx)
	var served Served
	for _, kind := range []struct {
		resource schema.GroupVersionResource
		served   *bool
		ifNot    string
	}{
		{GangGroups, &served.GangGroups, "The GangGroup CRD is not installed, so PodGroups that name a GangGroup will wait"},
		{GangTemplates, &served.GangTemplates, "The GangTemplate CRD is not installed, so no gang is made from a workload and its pods will wait"},
		{Teams, &served.Teams, "The Team CRD is not installed, so nobody has a guarantee or a ceiling"},
		{NodeReservations, &served.NodeReservations, "The NodeReservation CRD is not installed, so no node can be reserved"},
		{Overviews, &served.Overviews, "The Overview CRD is not installed, so kubectl lockstep has no totals to show"},
	} {
		if *kind.served, err = await(ctx, client, kind.resource, otherPatience); err != nil {
			return Served{}, err
		}
		if !*kind.served {
			logger.Info(kind.ifNot, "fix", installCommand)
		}
	}
	switch older, err := servesOlderSchema(ctx, client); {
	case err != nil:
		// OpenAPI is published later than discovery, and nothing but this advice depends on it.
		logger.V(2).Info("Could not read the PodGroup schema", "err", err)
	case older:
		logger.Info("The PodGroup CRD has an older schema, so the API server drops some of Lockstep's own fields", "fix", installCommand)
	}
	return served, nil
}

// Serves reports whether the cluster serves a resource now.
func Serves(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource) (bool, error) {
	client, err := restClient(config)
	if err != nil {
		return false, err
	}
	return serves(ctx, client, resource)
}

// RunOnceServed calls run at once if the resource is known to be served, and otherwise as soon as it is, unless ctx ends first.
func RunOnceServed(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource, served bool, run func(context.Context)) {
	if served || poll(ctx, config, func(client rest.Interface) (bool, error) { return serves(ctx, client, resource) }) == nil {
		run(ctx)
	}
}

// WaitForCurrentSchema returns nil once the PodGroup CRD has Lockstep's fields, or the context's error if that ends first.
func WaitForCurrentSchema(ctx context.Context, config *rest.Config) error {
	return poll(ctx, config, func(client rest.Interface) (bool, error) {
		older, err := servesOlderSchema(ctx, client)
		return !older, err
	})
}

func poll(ctx context.Context, config *rest.Config, done func(rest.Interface) (bool, error)) error {
	client, err := restClient(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, watchInterval, false, func(context.Context) (bool, error) {
		found, err := done(client)
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Could not look for a CRD", "err", err)
		}
		return found && err == nil, nil
	})
}

func restClient(config *rest.Config) (rest.Interface, error) {
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.ContentType = runtime.ContentTypeJSON
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create a discovery client: %w", err)
	}
	return client.RESTClient(), nil
}

// await asks until the resource is served or patience runs out, and returns the last answer.
func await(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource, patience time.Duration) (bool, error) {
	deadline := time.Now().Add(patience)
	for {
		found, err := serves(ctx, client, resource)
		if found || time.Now().After(deadline) {
			return found, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(retryInterval):
		}
	}
}

func serves(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource) (bool, error) {
	var list metav1.APIResourceList
	err := client.Get().AbsPath("/apis", resource.Group, resource.Version).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("discover %s: %w", resource.GroupResource(), err)
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }), nil
}

// objectSchema is as much of an OpenAPI schema as it takes to see which fields exist.
type objectSchema struct {
	Properties map[string]objectSchema `json:"properties"`
}

func servesOlderSchema(ctx context.Context, client rest.Interface) (bool, error) {
	raw, err := client.Get().AbsPath("/openapi/v3/apis", podGroups.Group, podGroups.Version).DoRaw(ctx)
	if err != nil {
		return false, err
	}
	var document struct {
		Components struct {
			Schemas map[string]objectSchema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(raw, &document); err != nil {
		return false, err
	}
	podGroup, published := document.Components.Schemas["io.x-k8s.scheduling.v1alpha1.PodGroup"]
	_, current := podGroup.Properties["spec"].Properties["workload"]
	return published && !current, nil
}
