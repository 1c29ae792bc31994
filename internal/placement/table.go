package placement

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// parallelRows is the number of stale rows from which goroutines pay for themselves.
const parallelRows = 64

// table holds the local filters' verdict and the score of each node, for one shape. It outlives a
// plan, so a stream of like gangs costs only the nodes that changed in between.
//
// A refusal in it is exact. A pass is only a promise: nominations, holds and the plan's own
// members leave a node's generation as it is, so each node is filtered again when it is picked.
type table struct {
	rows []row
	// state runs the local filters only.
	state fwk.CycleState
	// skewed is set when a score that is normalised across nodes has changed.
	skewed bool
}

type row struct {
	// generation is unique across nodes. It is 0 if the row must not be used again.
	generation int64
	status     *fwk.Status
	raw        []fwk.PluginScore
	// fixed is the part of the score that placing pods leaves alone, and load the rest.
	fixed, load int64
	// room is the shape's copies on a node that passed.
	room int
	// label is the node's label that was last asked for. Reading it from thousands of nodes costs more than a plan.
	label struct {
		key, value string
		exists     bool
	}
}

// domain returns the value of a label of the row's node.
func (r *row) domain(node fwk.NodeInfo, key string) (string, bool) {
	if r.label.key != key {
		r.label.key = key
		r.label.value, r.label.exists = node.Node().Labels[key]
	}
	return r.label.value, r.label.exists
}

// rows returns sh's table, up to date for the given nodes.
func (s *session) rows(sh *shape, nodes []int) []row {
	if sh.table == nil {
		sh.table = s.tableOf(sh)
	}
	t := sh.table
	var stale []int
	for _, i := range nodes {
		if t.rows[i].generation != s.nodes[i].GetGeneration() {
			stale = append(stale, i)
		}
	}
	fresh := make([]row, len(stale))
	evaluate := func(n int) { fresh[n] = s.evaluate(sh, s.nodes[stale[n]]) }
	if len(stale) >= parallelRows {
		sh.Parallelizer().Until(s.ctx, len(stale), evaluate, metrics.Filter)
	} else {
		for n := range stale {
			evaluate(n)
		}
	}
	for n, i := range stale {
		t.update(i, fresh[n])
		if status := fresh[n].status; !status.IsSuccess() && !status.IsRejected() {
			s.fail(status.AsError())
		}
	}
	return t.rows
}

// tableOf returns the kept table if it can serve sh, and otherwise one for this session only.
func (s *session) tableOf(sh *shape) *table {
	t, state := &table{}, sh.localState()
	if sh.ranked {
		s.passes(sh.RunPreScorePlugins(s.ctx, sh.state, sh.pod, s.nodes))
		// These two score a node by what their Filter found there, which is nothing for a ranked pod.
		skipped := sh.state.GetSkipScorePlugins().Clone().Insert(names.DynamicResources, names.VolumeBinding)
		sh.state.SetSkipScorePlugins(skipped)
		// Where a device class stands in for a resource, even NodeResourcesFit reads more than the node.
		devices := sh.remoteFilters.Has(names.DynamicResources) && !sh.state.GetSkipFilterPlugins().Has(names.DynamicResources)
		if skipped.HasAll(sh.labelScores...) && !devices {
			if kept, ok := s.tables.Get(sh.key); ok {
				t = kept.(*table)
			}
			s.tables.Add(sh.key, t)
			for s.tables.Len() > 1 && s.tables.Len()*len(s.nodes) > keptRows {
				s.tables.RemoveOldest()
			}
		}
	}
	t.state = state
	if grow := len(s.nodes) - len(t.rows); grow > 0 {
		t.rows = append(t.rows, make([]row, grow)...)
	}
	t.rows = t.rows[:len(s.nodes)]
	return t
}

func (s *session) evaluate(sh *shape, node fwk.NodeInfo) row {
	// Without its PreFilter a plugin cannot be asked, and the pod fits nowhere.
	if !sh.status.IsSuccess() {
		return row{status: sh.status}
	}
	r := row{status: sh.RunFilterPlugins(s.ctx, sh.table.state, sh.pod, node)}
	if r.status.IsSuccess() {
		r.room = sh.copies(node, nil)
	}
	if sh.ranked && r.status.IsSuccess() {
		r.raw, r.status = sh.RunRawScorePlugins(s.ctx, sh.state, sh.pod, node)
		r.load = sh.load(r.raw)
	}
	if !s.hasAssumed(node) && (r.status.IsSuccess() || r.status.IsRejected()) {
		r.generation = node.GetGeneration()
	}
	return r
}

func (p *profile) load(raw []fwk.PluginScore) (sum int64) {
	for _, score := range raw {
		sum += p.loadWeights[score.Name] * score.Score
	}
	return sum
}

// update keeps the fixed score of a node whose load alone has changed, also while the node is full.
func (t *table) update(i int, r row) {
	old := t.rows[i]
	r.fixed = old.fixed
	if r.raw == nil {
		r.raw = old.raw
	}
	t.skewed = t.skewed || !slices.EqualFunc(old.raw, r.raw, func(a, b fwk.PluginScore) bool {
		return a == b || loadScores.Has(a.Name)
	})
	t.rows[i] = r
}

// normalise brings the fixed scores up to date.
func (s *session) normalise(sh *shape) {
	t := sh.table
	if !t.skewed {
		return
	}
	var scores []fwk.NodePluginScores
	var indexes []int
	for i, r := range t.rows {
		if r.raw != nil {
			scores, indexes = append(scores, fwk.NodePluginScores{Name: s.nodes[i].Node().Name, RawScores: r.raw}), append(indexes, i)
		}
	}
	if !s.passes(sh.NormalizeScores(s.ctx, sh.state, sh.pod, scores)) {
		return
	}
	for n, i := range indexes {
		t.rows[i].fixed = scores[n].TotalScore - sh.load(t.rows[i].raw)
	}
	t.skewed = false
}
