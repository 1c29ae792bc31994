package plan

import (
	"iter"
	"strings"
	"unique"
)

// Pool is the nodes that could take a member of a gang, or a plain pod, if enough pods left. Pools of the same nodes
// in the same order are equal, and share their memory. The zero value stands for any node.
type Pool struct {
	names unique.Handle[string]
}

// PoolOf returns the pool of some nodes, in a cluster that has the given number in all.
func PoolOf(nodes []string, all int) Pool {
	if len(nodes) == all {
		return Pool{}
	}
	return Pool{unique.Make(strings.Join(nodes, " "))}
}

// Nodes yields the names of the nodes of a pool other than the zero value.
func (p Pool) Nodes() iter.Seq[string] { return strings.FieldsSeq(p.names.Value()) }
