package page

import (
	"net"
	"strconv"
	"strings"
)

// number writes a count with commas between the thousands.
func number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return number(n/1000) + "," + strconv.FormatInt(1000+n%1000, 10)[1:]
}

// withoutDomain returns what tells a node from its neighbours. Some nodes are called by their address.
func withoutDomain(name string) string {
	if net.ParseIP(name) != nil {
		return name
	}
	host, _, _ := strings.Cut(name, ".")
	return host
}
