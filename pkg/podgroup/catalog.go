package podgroup

import (
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	byListedPodGroup = "listedPodGroup"
	byNamedGangGroup = "namedGangGroup"
)

var podGroupIndexers = cache.Indexers{byNamedGangGroup: func(obj any) ([]string, error) {
	pg := obj.(*schedulingv1alpha1.PodGroup)
	if pg.Spec.GangGroup == nil {
		return nil, nil
	}
	return []string{cache.NewObjectName(pg.Namespace, pg.Spec.GangGroup.Name).String()}, nil
}}

var gangGroupIndexers = cache.Indexers{byListedPodGroup: func(obj any) ([]string, error) {
	gg := obj.(*lockstepv1alpha1.GangGroup)
	names := make([]string, len(gg.Spec.PodGroups))
	for i, ref := range gg.Spec.PodGroups {
		names[i] = cache.NewObjectName(gg.Namespace, ref.Name).String()
	}
	return names, nil
}}

// gangKey names a gang by its GangGroup, or by its only PodGroup.
type gangKey struct {
	cache.ObjectName
	gangGroup bool
}

// catalog holds the groups of both kinds. What it returns is shared and must not be changed.
type catalog struct {
	podGroups, gangGroups cache.Indexer
}

func newCatalog() catalog {
	return catalog{
		podGroups:  cache.NewIndexer(cache.MetaNamespaceKeyFunc, podGroupIndexers),
		gangGroups: cache.NewIndexer(cache.MetaNamespaceKeyFunc, gangGroupIndexers),
	}
}

// keyOf names the gang that a PodGroup is part of now.
func (c catalog) keyOf(podGroup cache.ObjectName) gangKey {
	src := c.in(podGroup.Namespace)
	if gg := gang.Owner(src, src.PodGroup(podGroup.Name)); gg != nil {
		return gangKey{ObjectName: cache.MetaObjectToName(gg), gangGroup: true}
	}
	return gangKey{ObjectName: podGroup}
}

// resolve returns a gang, with empty rosters. It reports false if the key's object does not exist.
func (c catalog) resolve(key gangKey) (gang.Gang, bool) {
	src := c.in(key.Namespace)
	if !key.gangGroup {
		g := gang.Resolve(src, key.Name)
		return g, len(g.Groups) > 0 && g.Groups[0].PodGroup != nil
	}
	gg := src.GangGroup(key.Name)
	if gg == nil {
		return gang.Gang{}, false
	}
	return gang.ResolveGangGroup(src, gg), true
}

func (c catalog) in(name string) namespace { return namespace{catalog: c, name: name} }

// namespace is the part of a catalog that one gang can refer to. It implements gang.Source.
type namespace struct {
	catalog
	name string
}

func (n namespace) PodGroup(name string) *schedulingv1alpha1.PodGroup {
	return lookUp[schedulingv1alpha1.PodGroup](n.podGroups, cache.NewObjectName(n.name, name))
}

func (n namespace) GangGroup(name string) *lockstepv1alpha1.GangGroup {
	return lookUp[lockstepv1alpha1.GangGroup](n.gangGroups, cache.NewObjectName(n.name, name))
}

func (n namespace) Listing(podGroup string) []*lockstepv1alpha1.GangGroup {
	return search[lockstepv1alpha1.GangGroup](n.gangGroups, byListedPodGroup, cache.NewObjectName(n.name, podGroup))
}

func (namespace) Roster(string) *gang.Roster { return &gang.Roster{} }

// naming returns the PodGroups whose spec names the GangGroup.
func (n namespace) naming(gangGroup string) []*schedulingv1alpha1.PodGroup {
	return search[schedulingv1alpha1.PodGroup](n.podGroups, byNamedGangGroup, cache.NewObjectName(n.name, gangGroup))
}

func lookUp[T any](store cache.Store, name cache.ObjectName) *T {
	obj, _, _ := store.GetByKey(name.String()) // A store in memory cannot fail.
	found, _ := obj.(*T)
	return found
}

func search[T any](store cache.Indexer, index string, name cache.ObjectName) []*T {
	objs, _ := store.ByIndex(index, name.String()) // Only an index that does not exist fails.
	found := make([]*T, len(objs))
	for i, obj := range objs {
		found[i] = obj.(*T)
	}
	return found
}
