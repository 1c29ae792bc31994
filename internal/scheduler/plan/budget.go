package plan

// Budget bounds the work of one plan.
type Budget struct {
	// OutOfTime, unless nil, reports whether other pods have waited so long that no second try should begin.
	// Only the live scheduler sets it. Without it, the answer depends on nothing but the request and the snapshot.
	OutOfTime func() bool
}
