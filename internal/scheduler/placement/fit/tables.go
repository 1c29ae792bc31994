package fit

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/pack"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// keptRows bounds the tables that are kept from one plan to the next: 16 shapes on 5,000 nodes.
	keptRows = 80_000
	// keptShapes bounds them on a small cluster.
	keptShapes = 256
	// parallelRows is the number of stale rows from which goroutines pay for themselves.
	parallelRows = 64
)

// KeptTables are the tables that outlive a plan, so that a stream of like gangs costs only the nodes that changed in between.
type KeptTables struct {
	byShape *lru.Cache
}

// NewKeptTables returns an empty set of tables.
func NewKeptTables() *KeptTables { return &KeptTables{byShape: lru.New(keptShapes)} }

func (k *KeptTables) of(sh *trial.Shape, nodes int) *table {
	kept, found := k.byShape.Get(sh.Key)
	if !found {
		kept = &table{}
		k.byShape.Add(sh.Key, kept)
	}
	for k.byShape.Len() > 1 && k.byShape.Len()*nodes > keptRows {
		k.byShape.RemoveOldest()
	}
	return kept.(*table)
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
	// wishes is the part of fixed that is for what the pod itself prefers.
	wishes int64
	// usage is what packing makes of a node that passed.
	usage pack.Usage
	// emptyRoom is how many members the node would take without any pod that can leave. It is worked out when it is needed.
	emptyRoom  int
	emptyKnown bool
	// room is how many members a node that passed would take.
	room int
}

// Usable reports whether the node could take a member, if enough pods left.
func (r *Row) Usable() bool { return r.Status.Code() != fwk.UnschedulableAndUnresolvable }

// update keeps the fixed score of a node whose load alone has changed, also while the node is full.
func (t *table) update(node int, row Row) {
	old := t.rows[node]
	row.fixed = old.fixed
	row.wishes = old.wishes
	if row.scores == nil {
		row.scores = old.scores
	}
	t.unnormalised = t.unnormalised || !old.scores.SameButForLoad(row.scores)
	t.rows[node] = row
}

// Tables holds a table for each shape of one search.
type Tables struct {
	trial   *trial.Trial
	kept    *KeptTables
	byShape map[*trial.Shape]*table
	packing cycles.Packing
	// sampled are the shapes that have no table.
	sampled rareShapes
}

func newTables(t *trial.Trial, kept *KeptTables, root *plan.Part, packing cycles.Packing) *Tables {
	return &Tables{trial: t, kept: kept, byShape: map[*trial.Shape]*table{}, packing: packing, sampled: findRareShapes(root, len(t.Nodes))}
}

// of returns the kept table if it can serve sh, and otherwise one for this search only.
func (ts *Tables) of(sh *trial.Shape) *table {
	if known := ts.byShape[sh]; known != nil {
		return known
	}
	t := &table{}
	filter := sh.Cycle.LocalFilter()
	nodes := len(ts.trial.Nodes)
	if sh.Cycle.Ranked {
		keepable, status := sh.Cycle.PreScore(ts.trial.Ctx, ts.trial.Nodes)
		ts.trial.Note(status)
		if keepable {
			t = ts.kept.of(sh, nodes)
		}
	}
	t.filter = filter
	t.rows = append(t.rows, make([]Row, max(nodes-len(t.rows), 0))...)[:nodes]
	ts.byShape[sh] = t
	return t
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
		row.room = sh.Demand.Copies(node, nil)
	}
	if cycle.Ranked && row.Status.IsSuccess() {
		row.scores, row.Status = cycle.Score(ctx, node)
		row.load = cycle.Load(row.scores)
		row.usage = ts.usage(sh, i)
	}
	if !ts.trial.Touched(i) && (row.Status.IsSuccess() || row.Status.IsRejected()) {
		row.generation = node.GetGeneration()
	}
	return row
}
