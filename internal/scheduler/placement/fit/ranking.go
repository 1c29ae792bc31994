package fit

import (
	"cmp"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/pack"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
)

type scoredNode struct {
	node int
	pack.Choice
}

func (n scoredNode) compare(other scoredNode) int {
	return cmp.Or(n.Compare(&other.Choice), n.node-other.node)
}

// ranking has the best node for one shape on top.
type ranking struct {
	*Heap[scoredNode]
	tables *Tables
	shape  *trial.Shape
	// tightly orders by the least room alone. Otherwise packs says whether packing goes before the profile's scores.
	tightly, packs bool
	filling        *pack.Filling
}

// rank orders those of nodes that the local filters pass.
func (ts *Tables) rank(sh *trial.Shape, nodes []int, tightly bool) *ranking {
	rows := ts.Rows(sh, nodes)
	ts.normalise(sh)
	r := &ranking{tables: ts, shape: sh, tightly: tightly}
	// Among nodes without devices, a pod that asks for none is scored as the profile says.
	if ts.packing.On {
		r.packs = sh.Devices.AsksForDevices() || slices.ContainsFunc(nodes, func(i int) bool { return rows[i].usage != pack.Usage{} })
	}
	if r.packs {
		r.filling = ts.trial.Cluster.Filling(sh.Devices, ts.packing)
	}
	items := make([]scoredNode, 0, len(nodes))
	for _, i := range nodes {
		switch row := &rows[i]; {
		case !row.Status.IsSuccess():
		case tightly || ts.trial.Touched(i):
			items = append(items, r.rescore(i))
		default:
			items = append(items, r.score(i, row, row.load, row.usage))
		}
	}
	r.Heap = NewHeap(items, func(a, b scoredNode) bool { return a.compare(b) < 0 })
	return r
}

func (r *ranking) score(node int, row *Row, load int64, usage pack.Usage) scoredNode {
	scored := scoredNode{node, pack.Choice{Score: row.fixed + load}}
	if r.packs {
		scored.Preference = row.preference
		scored.Fit = usage.FitFor(r.tables.packing.EndsBy)
		scored.Turn = r.filling.TurnAt(node)
	}
	return scored
}

// rescore rates a node as it is now.
func (r *ranking) rescore(node int) scoredNode {
	t := r.tables.trial
	sh := r.shape
	if r.tightly {
		return scoredNode{node, pack.Choice{Score: -int64(sh.Demand.Copies(t.Nodes[node], nil))}}
	}
	scores, status := sh.Cycle.Score(t.Ctx, t.Nodes[node])
	t.Note(status)
	return r.score(node, &r.tables.of(sh).rows[node], sh.Cycle.Load(scores), r.tables.usage(sh, node))
}

func (ts *Tables) usage(sh *trial.Shape, node int) pack.Usage {
	if !ts.trial.Cluster.Packs {
		return pack.Usage{}
	}
	return sh.Devices.UsageOf(ts.trial.Nodes[node], ts.packing.EndOf)
}

// normalise brings the fixed scores up to date.
func (ts *Tables) normalise(sh *trial.Shape) {
	t := ts.of(sh)
	if !t.unnormalised {
		return
	}
	var indexes []int
	var nodes []fwk.NodeInfo
	var scores []cycles.Scores
	for i, row := range t.rows {
		if row.scores != nil {
			indexes = append(indexes, i)
			nodes = append(nodes, ts.trial.Nodes[i])
			scores = append(scores, row.scores)
		}
	}
	totals, status := sh.Cycle.Normalise(ts.trial.Ctx, nodes, scores)
	ts.trial.Note(status)
	if !status.IsSuccess() {
		return
	}
	for n, i := range indexes {
		t.rows[i].fixed = totals[n].Score - sh.Cycle.Load(scores[n])
		t.rows[i].preference = totals[n].Preference
	}
	t.unnormalised = false
}
