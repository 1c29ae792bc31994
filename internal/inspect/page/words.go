package page

import (
	"net"
	"strconv"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// number writes a count with commas between the thousands.
func number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return number(n/1000) + "," + strconv.FormatInt(1000+n%1000, 10)[1:]
}

// listed joins one or more names as a sentence would.
func listed(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// withoutDomain returns what tells a node from its neighbours. Some nodes are called by their address.
func withoutDomain(name string) string {
	if net.ParseIP(name) != nil {
		return name
	}
	host, _, _ := strings.Cut(name, ".")
	return host
}

// limit writes a time limit, and nothing for none.
func limit(seconds int64) string {
	if seconds == 0 {
		return ""
	}
	return view.Span(view.Seconds(seconds))
}
