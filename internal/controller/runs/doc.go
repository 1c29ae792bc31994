// Package runs keeps the history of a gang: when each of its runs was queued, started and ended, with what, and why it ended.
//
// A [Journal] follows every version of every member, at a cost that does not depend on their number. A process that has
// not seen those versions plays them back from the pods' own times, on top of what the gang's status has stored.
package runs
