package fit

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/pack"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// cachedRows bounds the tables that are cached from one plan to the next: 16 shapes on 5,000 nodes.
	cachedRows = 80_000
	// cachedShapes bounds them on a small cluster.
	cachedShapes = 256
	// parallelRows is the number of stale rows from which goroutines pay for themselves.
	// Without them, a first plan on 5,000 nodes takes about half as long again on two cores (BenchmarkTopology).
	parallelRows = 64
)

// TableCache holds the tables that outlive a plan, so that a stream of like gangs costs only the nodes that changed in between.
type TableCache struct {
	byShape *lru.Cache
}

// NewTableCache returns an empty cache.
func NewTableCache() *TableCache { return &TableCache{byShape: lru.New(cachedShapes)} }

// tableKey is all that the verdicts in a table depend on, besides the nodes.
type tableKey struct {
	shape   gang.Shape
	closure *calendar.Closure
}

func (c *TableCache) of(key tableKey, nodes int) *table {
	cached, found := c.byShape.Get(key)
	if !found {
		cached = &table{}
		c.byShape.Add(key, cached)
	}
	for c.byShape.Len() > 1 && c.byShape.Len()*nodes > cachedRows {
		c.byShape.RemoveOldest()
	}
	return cached.(*table)
}

// table holds the local filters' verdict and the score of each node, for one shape.
//
// A refusal in it is exact. A pass is not: nominations, holds and the plan's own members leave
// a node's generation as it is, so each node is filtered again when it is picked.
type table struct {
	rows   []Row
	filter func(context.Context, fwk.NodeInfo) *fwk.Status
	// unnormalised is set when a score that is normalised across nodes has changed.
	unnormalised bool
	// scoresNeighbours is set if a node's score depends on the pods of other nodes. Such a table is not cached.
	scoresNeighbours bool
}

// Row is what is known about one node for one shape.
type Row struct {
	// Status is the local filters' verdict.
	Status *fwk.Status

	// generation is unique across nodes. It is 0 if the row must not be used again.
	generation int64
	scores     cycles.Scores
	// fixed is the part of the total score that placing pods leaves alone, and load the rest.
	fixed, load int64
	// preference is the part of fixed that is for what the pod itself prefers.
	preference int64
	// usage is what packing makes of a node that passed.
	usage pack.Usage
	// capacity is how many members a node that passed would take.
	capacity int
}

// Usable reports whether the node could take a member, if enough pods left.
func (r *Row) Usable() bool { return r.Status.Code() != fwk.UnschedulableAndUnresolvable }

// update keeps the fixed score of a node whose load alone has changed, also while the node is full.
func (t *table) update(node int, row Row) {
	old := t.rows[node]
	row.fixed = old.fixed
	row.preference = old.preference
	if row.scores == nil {
		row.scores = old.scores
	}
	t.unnormalised = t.unnormalised || !old.scores.SameButForLoad(row.scores)
	t.rows[node] = row
}

// Tables holds a table for each shape of one search.
type Tables struct {
	trial   *trial.Trial
	cache   *TableCache
	byShape map[*trial.Shape]*table
	packing cycles.Packing
	// sampled are the shapes that have no table.
	sampled rareShapes
}

func newTables(t *trial.Trial, cache *TableCache, root *plan.Part, packing cycles.Packing) *Tables {
	return &Tables{trial: t, cache: cache, byShape: map[*trial.Shape]*table{}, packing: packing, sampled: findRareShapes(root, len(t.Nodes))}
}

// of returns the cached table if it can serve sh, and otherwise one for this search only.
func (ts *Tables) of(sh *trial.Shape) *table {
	if known := ts.byShape[sh]; known != nil {
		return known
	}
	t := &table{}
	filter := sh.Cycle.LocalFilter()
	nodes := len(ts.trial.Nodes)
	if sh.Cycle.Ranked {
		cacheable, status := sh.Cycle.PreScore(ts.trial.Ctx, ts.trial.Nodes)
		ts.trial.Note(status)
		if closure, shared := ts.trial.SharedClosure(sh.Cycle.Pod); cacheable && shared {
			t = ts.cache.of(tableKey{sh.Key, closure}, nodes)
		}
		t.scoresNeighbours = !cacheable && !ts.trial.Cluster.Devices.UsedBy(sh.Cycle.Pod)
	}
	t.filter = filter
	t.rows = append(t.rows, make([]Row, max(nodes-len(t.rows), 0))...)[:nodes]
	ts.byShape[sh] = t
	return t
}

// spreadByProfile reports whether the profile would spread the members of a shape without being asked, as it does those of a
// ReplicaSet, and nothing packs them. Each one that is placed then changes the scores of other nodes, so no ranking serves them all.
func (ts *Tables) spreadByProfile(sh *trial.Shape) bool {
	isPacked := ts.trial.Cluster.Packs && sh.Devices.AsksForDevices()
	return !isPacked && !sh.Follows && ts.Has(sh) && ts.of(sh).scoresNeighbours
}

// Rows returns a row for every node. Those of the given nodes are up to date.
func (ts *Tables) Rows(sh *trial.Shape, nodes []int) []Row { return ts.factsOf(sh).rows(nodes) }

// refresh brings the rows of some nodes in a shape's table up to date, and returns all rows.
func (ts *Tables) refresh(sh *trial.Shape, nodes []int) []Row {
	t := ts.of(sh)
	var stale []int
	for _, i := range nodes {
		if t.rows[i].generation != ts.trial.Nodes[i].GetGeneration() {
			stale = append(stale, i)
		}
	}
	fresh := make([]Row, len(stale))
	evaluate := func(n int) { fresh[n] = ts.evaluate(sh, t, stale[n]) }
	if len(stale) >= parallelRows {
		sh.Cycle.Profile.InParallel(ts.trial.Ctx, len(stale), evaluate)
	} else {
		for n := range stale {
			evaluate(n)
		}
	}
	for n, i := range stale {
		t.update(i, fresh[n])
		if status := fresh[n].Status; !status.IsSuccess() && !status.IsRejected() {
			ts.trial.Fail(status.AsError())
		}
	}
	return t.rows
}

func (ts *Tables) evaluate(sh *trial.Shape, t *table, i int) Row {
	ctx := ts.trial.Ctx
	node := ts.trial.Nodes[i]
	cycle := sh.Cycle
	// Without its PreFilter a plugin cannot be asked, and the pod fits nowhere.
	if !cycle.Status.IsSuccess() {
		return Row{Status: cycle.Status}
	}
	row := Row{Status: t.filter(ctx, node)}
	if row.Status.IsSuccess() {
		row.capacity = sh.Demand.Copies(node, nil)
	}
	if cycle.Ranked && row.Status.IsSuccess() {
		row.scores, row.Status = cycle.Score(ctx, node)
		row.load = cycle.Load(row.scores)
		row.usage = ts.usage(sh, i)
	}
	hasVerdict := row.Status.IsSuccess() || row.Status.IsRejected()
	if hasVerdict && !ts.trial.Touched(i) {
		row.generation = node.GetGeneration()
	}
	return row
}
