package plan

import "cmp"

const (
	// ExactMembers and ExactNodes are the size up to which the exhaustive search always ends with an answer, if the
	// plugins look at each node by itself and the required domains nest.
	ExactMembers = 12
	// ExactNodes goes with ExactMembers.
	ExactNodes = 8
)

// Limits are all the bounds on the work of a plan. They count work and not time, so they give the same answer on any machine.
type Limits struct {
	// ClaimTries is how many members of one shape may be refused if they have claims, which differ from member to member.
	ClaimTries int
	// SharedClaimTries is how many sets of devices are tried for a claim that members share.
	SharedClaimTries int

	// CloseTries is how many sets of nodes one walk tries in vain before it stops keeping members close.
	// At most CloseTriesPerLevel of those are single domains of one level, which leaves some for the outer levels.
	CloseTries, CloseTriesPerLevel int

	// ProblemSize bounds the number of batches times the number of nodes in an exhaustive search.
	ProblemSize int
	// Steps is how often that search may look at a batch. It has ExactSteps for a problem within ExactMembers and ExactNodes.
	Steps, ExactSteps int
	// PluginChecks is how often it may ask the plugins about a member, besides PluginChecksPerMember for each.
	PluginChecks, PluginChecksPerMember int

	// NodeCosts is how often preemption or ageing may work out the cost of a node, besides NodeCostsPerItem for each node and member.
	NodeCosts, NodeCostsPerItem int
	// DomainPlacements is how many members they may place to compare domains. Each part of a gang gets its share.
	DomainPlacements int
	// ReprievePlacements is how many members preemption may place to find victims that it can do without.
	ReprievePlacements int
}

var defaultLimits = Limits{
	ClaimTries:         4,
	SharedClaimTries:   16,
	CloseTries:         64,
	CloseTriesPerLevel: 8,
	ProblemSize:        250_000,
	// This takes some tens of milliseconds.
	Steps: 4_000_000,
	// On each node, each member is placed already, goes there or waits. That makes 3^12 choices, and each looks at every batch twice.
	ExactSteps:            ExactNodes * 531_441 * 2 * ExactMembers,
	PluginChecks:          2000,
	PluginChecksPerMember: 2,
	NodeCosts:             20_000,
	NodeCostsPerItem:      20,
	DomainPlacements:      16_384,
	ReprievePlacements:    4096,
}

// Budget bounds the work of one plan. The zero value has the default limits and no deadline.
type Budget struct {
	// Custom, unless nil, takes the place of the default limits.
	Custom *Limits
	// OutOfTime, unless nil, reports whether other pods have waited so long that no second try should begin.
	// Only the live scheduler sets it. Without it, the answer depends on nothing but the request and the snapshot.
	OutOfTime func() bool
}

// Limits returns the limits that apply.
func (b Budget) Limits() Limits { return *cmp.Or(b.Custom, &defaultLimits) }

// TimeIsUp is [Budget.OutOfTime], and false if that is nil.
func (b Budget) TimeIsUp() bool { return b.OutOfTime != nil && b.OutOfTime() }

// CloseTries returns the allowance of one walk that keeps members close.
func (b Budget) CloseTries() Allowance { return Allowance{b.Limits().CloseTries} }

// Steps returns the allowance of one exhaustive search. nodeByNode says that the plugins look at each node by itself.
func (b Budget) Steps(members, nodes int, nodeByNode bool) Allowance {
	if members <= ExactMembers && nodes <= ExactNodes && nodeByNode {
		return Allowance{b.Limits().ExactSteps}
	}
	return Allowance{b.Limits().Steps}
}

// PluginChecks returns the allowance of one exhaustive search for so many members.
func (b Budget) PluginChecks(members int) Allowance {
	limits := b.Limits()
	return Allowance{limits.PluginChecks + limits.PluginChecksPerMember*members}
}

// NodeCosts returns the allowance of one search for pods that have to leave.
func (b Budget) NodeCosts(members, nodes int) Allowance {
	limits := b.Limits()
	return Allowance{limits.NodeCosts + limits.NodeCostsPerItem*(members+nodes)}
}

// DomainPlacements returns the allowance for the choice of one part's domain. The part has some of all the members to place.
func (b Budget) DomainPlacements(some, all int) Allowance {
	return Allowance{b.Limits().DomainPlacements * some / all}
}

// ReprievePlacements returns the allowance of one preemption.
func (b Budget) ReprievePlacements() Allowance { return Allowance{b.Limits().ReprievePlacements} }

// Allowance is what one search may still spend of one limit. The zero value is used up.
type Allowance struct {
	left int
}

// Spend counts n units of work, whether or not so many are left.
func (a *Allowance) Spend(n int) { a.left -= n }

// Left returns how many units are left. That is negative once the allowance is exceeded.
func (a *Allowance) Left() int { return a.left }

// UsedUp reports whether no further work should begin.
func (a *Allowance) UsedUp() bool { return a.left <= 0 }

// Exceeded reports whether more has been spent than was allowed.
func (a *Allowance) Exceeded() bool { return a.left < 0 }

// RefundTo gives back as much as it takes to leave at least n units.
func (a *Allowance) RefundTo(n int) { a.left = max(a.left, n) }
