package queue_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

// reserve reserves n0 for an hour, from so long after now. It drains at once.
func (s *script) reserve(after time.Duration, namespaces ...string) {
	s.Nodes.Set("n0", &corev1.Node{}, s.now)
	start := s.now.Add(after)
	s.Reservations.Set("r", &calendar.Reservation{
		Name: "r", Selector: labels.Everything(), Start: start, End: start.Add(time.Hour), Drain: 24 * time.Hour, Namespaces: sets.New(namespaces...),
	}, s.now)
}

func TestRetainedRoomIsGivenUpOnceItsNodeIsReservedForAnotherNamespace(t *testing.T) {
	for name, tc := range map[string]struct {
		startsAfter time.Duration
		namespaces  []string
		holds       []string
	}{
		"before the start":        {time.Minute, []string{"other"}, []string{"repair a0 n0"}},
		"at the start":            {time.Second, []string{"other"}, nil},
		"if it is lost meanwhile": {-time.Minute, []string{"other"}, nil},
		"for its own namespace":   {time.Second, []string{"other", namespace}, []string{"repair a0 n0"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "")
			s.run("a", 2)
			s.reserve(tc.startsAfter, tc.namespaces...)
			s.edit("a0", crashed)
			s.wait(time.Second)
			s.holds(tc.holds...)
		})
	}
}
