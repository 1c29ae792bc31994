package calendar

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
)

// rememberedClosures bounds the closures that a view keeps.
const rememberedClosures = 64

// View is the reservations at one moment. What it answers never changes, so it can be read without a lock.
type View struct {
	// windows are sorted by their start.
	windows []Window
	// longestDrain is the longest among them, and namespaces are all that they name.
	longestDrain time.Duration
	namespaces   sets.Set[string]
	// closures holds the latest, by the windows that they are made of.
	closures *lru.Cache
	// byStay holds the latest by what they were asked for. A plan may ask once for each member, and then looks at the windows only once.
	byStay *lru.Cache
}

func newView(windows []Window) *View {
	v := &View{windows: windows, namespaces: sets.New[string](), closures: lru.New(rememberedClosures), byStay: lru.New(rememberedClosures)}
	for _, w := range windows {
		v.longestDrain = max(v.longestDrain, w.Drain)
		for namespace := range w.Namespaces {
			v.namespaces.Insert(namespace)
		}
	}
	return v
}

// Closure is the nodes of some reservations. A view gives the same one for the same reservations, so
// what has been worked out for one pod around it holds for the next.
type Closure struct {
	windows []*Window
	// firstOn has, for each node, the one that starts first.
	firstOn map[string]*Window
}

// closureOf returns the closure of those windows that match, or nil if none does. It looks at none that starts after last, unless that is zero.
func (v *View) closureOf(last time.Time, match func(*Window) bool) *Closure {
	var chosen []byte
	for i := range v.windows {
		w := &v.windows[i]
		if !last.IsZero() && w.Start.After(last) {
			break
		}
		if match(w) {
			chosen = append(chosen, make([]byte, i/8+1-len(chosen))...)
			chosen[i/8] |= 1 << (i % 8)
		}
	}
	if chosen == nil {
		return nil
	}
	if known, found := v.closures.Get(string(chosen)); found {
		return known.(*Closure)
	}
	c := &Closure{firstOn: map[string]*Window{}}
	for i := range min(len(v.windows), 8*len(chosen)) {
		if chosen[i/8]&(1<<(i%8)) != 0 {
			c.windows = append(c.windows, &v.windows[i])
		}
	}
	// A window that comes again, every week say, adds no node.
	selectors := sets.New[string]()
	for _, w := range c.windows {
		selector := w.Selector.String()
		if selectors.Has(selector) {
			continue
		}
		selectors.Insert(selector)
		for node := range w.Nodes {
			c.firstOn[node] = cmp.Or(c.firstOn[node], w)
		}
	}
	v.closures.Add(string(chosen), c)
	return c
}

// on returns the reservation of a node that starts first, or nil. The closure may be nil.
func (c *Closure) on(node string) *Window {
	if c == nil {
		return nil
	}
	return c.firstOn[node]
}
