package plan

// Option is one of several sets of members, any of which would let a gang go on.
type Option struct {
	Root *Part
	// OnlyNow is set if the gang neither holds room nor evicts for it. The last option of a request never is.
	OnlyNow bool
}
