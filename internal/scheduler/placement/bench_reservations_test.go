package placement

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// thousandWindows returns a view of 1,000 reservations, one for each of the last nodes. They start a minute apart, and last for a week.
func (c *cluster) thousandWindows(first time.Time) *calendar.View {
	book := calendar.New()
	for _, node := range c.nodes {
		book.SetNode(node.Name, node)
	}
	for i, node := range c.nodes[len(c.nodes)-1000:] {
		start := first.Add(time.Duration(i) * time.Minute)
		book.Set(node.Name, &calendar.Reservation{
			Name: node.Name, Selector: labels.SelectorFromSet(labels.Set{corev1.LabelHostname: node.Name}),
			Start: start, End: start.AddDate(0, 0, 7), Drain: 24 * time.Hour,
		}, epoch)
	}
	return book.View()
}

// cpuTime returns what the process has used. Unlike the clock, it hardly depends on what else the machine does.
func (c *cluster) cpuTime() time.Duration {
	var usage syscall.Rusage
	c.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkReservations plans a gang of 64 that selects 1,000 of 2,000 nodes, with no reservation and with a thousand on the other nodes.
// A gang that does not fit looks for room to hold.
func BenchmarkReservations(b *testing.B) {
	starts := map[string]time.Time{"distant": epoch.AddDate(1, 0, 0), "active": epoch.AddDate(0, 0, -1)}
	limit := func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(3600)) }
	jobs := []struct {
		name    string
		shapes  int
		options []podOption
	}{{"limit", 1, []podOption{limit}}, {"noLimit", 1, nil}, {"shapes", 64, []podOption{limit}}}
	for _, fits := range []bool{true, false} {
		for _, job := range jobs {
			for _, reservations := range []string{"none", "distant", "active"} {
				b.Run(fmt.Sprintf("fits=%v/job=%s/reservations=%s", fits, job.name, reservations), func(b *testing.B) {
					c := newCluster(b)
					c.addNodes("own", slices.Repeat([]int{8}, 1000)...)
					c.addNodes("other", slices.Repeat([]int{8}, 1000)...)
					for i, node := range c.nodes[:1000] {
						if !fits || i%2 == 0 {
							c.bind(c.pod("load", 8, endsIn(i+1)), node.Name)
						}
					}
					var members []plan.Candidate
					for i := range job.shapes {
						options := append([]podOption{selecting("own"), cpus(fmt.Sprint(1000+i, "m"))}, job.options...)
						members = append(members, c.members("job", 64/job.shapes, 8, options...)...)
					}
					request := aged(members)
					request.Stay = calendar.Stay{Namespace: "default"}.At(epoch)
					if first, found := starts[reservations]; found {
						request.Stay.View = c.thousandWindows(first)
					}
					// The first plan fills the caches.
					c.decide(request)
					b.ReportAllocs()
					before := c.cpuTime()
					failure := c.measure(b, request, false)
					b.ReportMetric(float64(c.cpuTime()-before)/float64(b.N), "cpu-ns/op")
					if fits != (failure == nil) || (!fits && (failure.Reserved || len(failure.Slots) != 64)) {
						b.Fatalf("the failure is %v", failure)
					}
				})
			}
		}
	}
}
