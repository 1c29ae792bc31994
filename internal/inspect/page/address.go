package page

import (
	"maps"
	"net/url"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
)

// address is a view with its filters and its page. It is all the state that a tab has.
type address struct {
	path  string
	query url.Values
}

func at(path string) address { return address{path: path} }

func jobLink(uid types.UID) string { return at("job").with("uid", string(uid)).String() }

func nodeLink(name string) string { return at("node").with("name", name).String() }

func (a address) get(key string) string { return a.query.Get(key) }

// with sets a parameter, or removes it if value is empty. It goes back to the first page.
func (a address) with(key, value string) address {
	query := url.Values{}
	maps.Copy(query, a.query)
	query.Del("page")
	query.Del(key)
	if value != "" {
		query.Set(key, value)
	}
	return address{path: a.path, query: query}
}

func (a address) String() string {
	if len(a.query) == 0 {
		return "./" + a.path
	}
	return "./" + a.path + "?" + a.query.Encode()
}

// choice is an option of a filter, or a link among several.
type choice struct {
	Label, Value string
	Chosen       bool
}

// pager says which part of a list is shown. Previous and Next are links, and empty at the ends.
type pager struct {
	First, Last, Total int64
	Previous, Next     string
}

// paged returns the page of items that the address asks for, or the nearest that there is.
func paged[T any](items []T, size int, a address) ([]T, pager) {
	pages := max((len(items)+size-1)/size, 1)
	// What is no number is the first page.
	page, _ := strconv.Atoi(a.get("page"))
	page = min(max(page, 1), pages)
	first := (page - 1) * size
	last := min(first+size, len(items))
	p := pager{First: int64(first + 1), Last: int64(last), Total: int64(len(items))}
	if page > 1 {
		p.Previous = a.with("page", strconv.Itoa(page-1)).String()
	}
	if page < pages {
		p.Next = a.with("page", strconv.Itoa(page+1)).String()
	}
	return items[first:last], p
}
