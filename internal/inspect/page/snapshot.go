package page

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// shortestUse is for how long a snapshot serves although the cluster has changed. It is a little less than the script's interval.
	shortestUse = 900 * time.Millisecond
	// longestUse is for how long it serves if nothing changes. The times that it shows grow old.
	longestUse = 10 * time.Second
	// usePerCost makes a snapshot of a large cluster serve for longer, so that making them takes a small part of a core.
	usePerCost = 10
)

// snapshot is the cluster at one moment, with what several views need of it. All requests share it.
type snapshot struct {
	*view.Cluster
	options Options
	// version tells it from the others of this server.
	version   string
	nodesRead bool
	stale     *cluster.Fault
	colours   palette
	// changed is closed once the cluster differs.
	changed <-chan struct{}
	clock   func() time.Time

	mu sync.Mutex
	// cost is the time that has gone into it.
	cost time.Duration
	maps map[string]*view.RackMap
}

// snapshots makes a snapshot when one is asked for and the last will not do.
type snapshots struct {
	state   func() cluster.State
	changed func() <-chan struct{}
	options Options
	clock   func() time.Time

	mu    sync.Mutex
	last  *snapshot
	count int
}

func newSnapshots(ctx context.Context, source Source, options Options, clock func() time.Time) *snapshots {
	return &snapshots{state: func() cluster.State { return source.State(ctx) }, changed: source.Changed, options: options, clock: clock}
}

func (s *snapshots) current() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock()
	var colours palette
	if s.last != nil {
		if s.last.servesAt(now) {
			return s.last
		}
		colours = s.last.colours
	}
	s.count++
	changed := s.changed()
	state := s.state()
	seen := view.New(state.Objects, now)
	s.last = &snapshot{
		Cluster:   seen,
		options:   s.options,
		version:   strconv.Itoa(s.count),
		nodesRead: state.NodesRead,
		stale:     state.Stale,
		colours:   colours.next(seen),
		changed:   changed,
		clock:     s.clock,
		maps:      map[string]*view.RackMap{},
	}
	s.last.cost = s.clock().Sub(now)
	return s.last
}

func (s *snapshot) servesAt(now time.Time) bool {
	age := now.Sub(s.Now)
	if age >= longestUse {
		return false
	}
	select {
	case <-s.changed:
		s.mu.Lock()
		defer s.mu.Unlock()
		// The reader waits for the map, so the first nodes are not held back.
		return age < shortestUse || s.nodesRead && age < usePerCost*s.cost
	default:
		return true
	}
}

// rackMap maps a kind of device. For one that the cluster lacks, it maps that of the options.
func (s *snapshot) rackMap(resource string) *view.RackMap {
	if !slices.Contains(s.Resources(), resource) {
		// If the cluster has lost that too, this is "", for the first kind.
		resource, _ = s.ChooseResource(s.options.Resource)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.maps[resource] == nil {
		began := s.clock()
		s.maps[resource] = new(s.Racks(resource, s.options.RackLabel))
		s.cost += s.clock().Sub(began)
	}
	return s.maps[resource]
}
