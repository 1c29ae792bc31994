// Package domain sorts nodes into the domains of a label, such as racks. If the label is one of the cluster's
// topology levels, a domain is its whole path, so two racks of one name in different blocks are two racks.
package domain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"
)

// cachedLabels is how many labels an [Index] remembers. Gangs can name any label.
const cachedLabels = 32

// None is the domain of the nodes that lack the label.
const None = 0

// Index caches a [Map] for each label. Without that, a plan in one rack of 5,000 nodes takes about 40% more CPU time (BenchmarkTopology).
// Only Levels and Path are safe for concurrent use.
type Index struct {
	levels []string
	maps   *lru.Cache
}

// NewIndex takes the cluster's topology levels, outermost first.
func NewIndex(levels []string) *Index { return &Index{levels: levels, maps: lru.New(cachedLabels)} }

// Levels returns the cluster's topology levels, outermost first.
func (x *Index) Levels() []string { return x.levels }

// Path returns the labels that tell the domains of key apart. The last is key.
func (x *Index) Path(key string) []string {
	if i := slices.Index(x.levels, key); i >= 0 {
		return x.levels[: i+1 : i+1]
	}
	return []string{key}
}

// Map returns the domains of nodes. It is valid until the next call with other nodes.
func (x *Index) Map(key string, nodes []fwk.NodeInfo) *Map {
	cached, _ := x.maps.Get(key)
	m, _ := cached.(*Map)
	// The domains of nodes that have gone would pile up.
	if m == nil || m.Len() > 2*len(nodes)+1 {
		m = &Map{path: x.Path(key), names: []string{None: ""}, byName: map[string]int{}}
		x.maps.Add(key, m)
	}
	m.update(nodes)
	return m
}

// Carried returns the maps of the levels that some of nodes has, outermost first.
func (x *Index) Carried(nodes []fwk.NodeInfo) (maps []*Map) {
	for _, level := range x.levels {
		if m := x.Map(level, nodes); m.Carried() {
			maps = append(maps, m)
		}
	}
	return maps
}

// Map gives each domain of one label a number.
type Map struct {
	// Of holds the domain of each node.
	Of []int

	path []string
	// read holds the version of each node that Of is for.
	read   []*corev1.Node
	names  []string
	byName map[string]int
}

func (m *Map) update(nodes []fwk.NodeInfo) {
	if len(m.Of) != len(nodes) {
		m.Of = make([]int, len(nodes))
		m.read = make([]*corev1.Node, len(nodes))
	}
	for i, info := range nodes {
		if node := info.Node(); node != m.read[i] {
			m.Of[i] = m.Find(node)
			m.read[i] = node
		}
	}
}

// Find returns the domain of one node.
func (m *Map) Find(node *corev1.Node) int {
	if _, labelled := node.Labels[m.Key()]; !labelled {
		return None
	}
	values := make([]string, len(m.path))
	for i, key := range m.path {
		values[i] = node.Labels[key]
	}
	name := strings.Join(values, "/")
	if m.byName[name] == None {
		m.byName[name] = len(m.names)
		m.names = append(m.names, name)
	}
	return m.byName[name]
}

// Key returns the label.
func (m *Map) Key() string { return m.path[len(m.path)-1] }

// Len is greater than the number of any domain.
func (m *Map) Len() int { return len(m.names) }

// Name returns a domain's path, such as "east/r1".
func (m *Map) Name(domain int) string { return strings.TrimLeft(m.names[domain], "/") }

// Carried reports whether some node has the label.
func (m *Map) Carried() bool {
	return slices.ContainsFunc(m.Of, func(domain int) bool { return domain != None })
}
