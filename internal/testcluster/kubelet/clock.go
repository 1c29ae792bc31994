package kubelet

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// clock is the time of one sync. It remembers the earliest future time that it was asked about, which is when the next sync is due.
type clock struct {
	now  time.Time
	next time.Time
}

// reached reports whether t has come.
func (c *clock) reached(t time.Time) bool {
	if !t.After(c.now) {
		return true
	}
	c.wakeAt(t)
	return false
}

// wakeAt asks for a sync at t or before.
func (c *clock) wakeAt(t time.Time) {
	if c.next.IsZero() || t.Before(c.next) {
		c.next = t
	}
}

// apiTime rounds down to a second, as the API does, so that a status compares equal to its stored copy.
func apiTime(t time.Time) metav1.Time {
	return metav1.NewTime(t.Truncate(time.Second))
}
