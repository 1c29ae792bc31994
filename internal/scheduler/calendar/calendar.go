package calendar

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Window is a reservation and the nodes that it selects. It never changes.
type Window struct {
	*Reservation
	Nodes sets.Set[string]
}

// Calendar is all reservations, and the labels of the nodes. It is not safe for concurrent use.
type Calendar struct {
	nodes   map[string]labels.Set
	windows map[string]*entry
	// seen is the time up to which starts and ends have been taken in, and next the first of them after that, or zero.
	seen, next time.Time
	// view is nil if it has to be made again.
	view *View
}

// entry is a window that is kept up to date. shared is set while others may read its nodes, which then have to be copied before a change.
type entry struct {
	Window
	shared bool
}

// New returns a calendar without reservations.
func New() *Calendar {
	return &Calendar{nodes: map[string]labels.Set{}, windows: map[string]*entry{}}
}

// Set records the named reservation as it is now, with nil if it is gone. It reports whether that can change where pods may go.
func (c *Calendar) Set(name string, r *Reservation, now time.Time) (changed bool) {
	old := c.windows[name]
	if old != nil && r != nil && old.UID == r.UID && old.Generation == r.Generation {
		return false
	}
	delete(c.windows, name)
	changed = old != nil && old.counts(c.seen)
	if r != nil {
		e := &entry{Window: Window{r, sets.New[string]()}}
		for node, nodeLabels := range c.nodes {
			if r.Selector.Matches(nodeLabels) {
				e.Nodes.Insert(node)
			}
		}
		c.windows[name] = e
		c.next = gang.Earliest(c.next, r.NextChange(now))
		changed = changed || e.counts(now)
	}
	if changed {
		c.view = nil
	}
	return changed
}

// counts reports whether the window keeps anybody from any node, at the given time or later.
func (w *Window) counts(at time.Time) bool { return len(w.Nodes) > 0 && !w.HasEnded(at) }

// NextChange returns the start or the end, whichever is the first after the given time, or zero.
func (r *Reservation) NextChange(after time.Time) time.Time {
	switch {
	case !r.HasBegun(after):
		return r.Start
	case !r.HasEnded(after):
		return r.End
	}
	return time.Time{}
}

// SetNode records the named node as it is now, with nil if it is gone. It reports whether some reservation has gained or lost it.
func (c *Calendar) SetNode(name string, node *corev1.Node) (changed bool) {
	old, existed := c.nodes[name]
	delete(c.nodes, name)
	if node != nil {
		c.nodes[name] = node.Labels
		if existed && maps.Equal(old, node.Labels) {
			return false
		}
	}
	for _, e := range c.windows {
		selected := node != nil && e.Selector.Matches(c.nodes[name])
		if selected != e.Nodes.Has(name) {
			e.setSelected(name, selected)
			changed = changed || !e.HasEnded(c.seen)
		}
	}
	if changed {
		c.view = nil
	}
	return changed
}

func (e *entry) setSelected(node string, selected bool) {
	if e.shared {
		e.Nodes = e.Nodes.Clone()
		e.shared = false
	}
	if selected {
		e.Nodes.Insert(node)
	} else {
		e.Nodes.Delete(node)
	}
}

// NextChange returns when the next reservation starts or ends, or zero.
func (c *Calendar) NextChange() time.Time { return c.next }

// Advance takes in the passing of time. It reports whether some reservation may have started or ended.
func (c *Calendar) Advance(now time.Time) (changed bool) {
	c.seen = now
	if c.next.IsZero() || now.Before(c.next) {
		return false
	}
	c.next = time.Time{}
	for _, e := range c.windows {
		c.next = gang.Earliest(c.next, e.NextChange(now))
	}
	c.view = nil
	return true
}

// Windows returns all reservations with their nodes, the first to start first.
func (c *Calendar) Windows() []Window {
	windows := make([]Window, 0, len(c.windows))
	for _, e := range c.windows {
		e.shared = true
		windows = append(windows, e.Window)
	}
	slices.SortFunc(windows, func(a, b Window) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Name, b.Name)) })
	return windows
}

// View returns the reservations that count now, or nil if there are none.
func (c *Calendar) View() *View {
	if c.view == nil {
		c.view = newView(slices.DeleteFunc(c.Windows(), func(w Window) bool { return !w.counts(c.seen) }))
	}
	if len(c.view.windows) == 0 {
		return nil
	}
	return c.view
}
