package share_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	gpu      = "nvidia.com/gpu"
	maxDelay = 48 * time.Hour
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

type devices = lockstepv1alpha1.TeamDevices

// cluster is a book with a clock that moves by a second with each job. A job is named namespace/name.
type cluster struct {
	*testing.T
	*share.Book
	now time.Time
}

// newCluster has the nodes "new" and "old", each with half of the GPUs and a label "model" that is its name.
func newCluster(t *testing.T, total int64) *cluster {
	c := &cluster{T: t, Book: share.New(share.Config{MaxDelay: maxDelay, Patience: time.Hour}), now: epoch}
	for _, name := range []string{"new", "old"} {
		c.SetNode(name, newNode(name, total/2))
	}
	return c
}

func newNode(model string, n int64) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"model": model}}}
	node.Status.Allocatable = corev1.ResourceList{gpu: *resource.NewQuantity(n, resource.DecimalSI), corev1.ResourceCPU: resource.MustParse("5")}
	return node
}

func gpus(n int64) share.Amounts { return share.Amounts{{Name: gpu, Value: n}} }

func refOf(job string) gang.Ref {
	namespace, name, _ := strings.Cut(job, "/")
	return gang.Ref{Namespace: namespace, Name: name}
}

// team sets a Team that has the namespaces with the given names, and is called after the first.
func (c *cluster) team(namespaces string, entries ...devices) {
	names := strings.Fields(namespaces)
	for i := range entries {
		if entries[i].Resource == "" {
			entries[i].Resource = gpu
		}
	}
	object := &lockstepv1alpha1.Team{Spec: lockstepv1alpha1.TeamSpec{Namespaces: names, Devices: entries}}
	object.Name = names[0]
	object.CreationTimestamp.Time = c.tick()
	c.SetTeam(object.Name, share.TeamOf(object))
	c.Balance(c.now)
}

func (c *cluster) tick() time.Time {
	c.now = c.now.Add(time.Second)
	return c.now
}

func (c *cluster) run(job string, n int64, options ...func(*share.Charge)) {
	charge := &share.Charge{Owner: refOf(job), Node: "new", Amounts: gpus(n), Run: types.UID(job), Since: c.tick()}
	for _, option := range options {
		option(charge)
	}
	c.StopWaiting(refOf(job))
	c.Charge(types.UID(job), charge)
	c.Balance(c.now)
}

func (c *cluster) end(job string) {
	c.Charge(types.UID(job), nil)
	c.Balance(c.now)
}

func (c *cluster) wait(job string, n int64, options ...func(*share.Request)) *share.Waiter {
	request := share.Request{Owner: refOf(job), Key: order.Key{Since: c.tick(), TieBreak: job}, Amounts: gpus(n), Run: types.UID(job)}
	for _, option := range options {
		option(&request)
	}
	w := c.Wait(request)
	c.Balance(c.now)
	return w
}

func (c *cluster) note(w *share.Waiter, finding share.Finding) {
	c.Note(w, finding)
	c.Balance(c.now)
}

func limit(d time.Duration) func(*share.Request) { return func(r *share.Request) { r.Limit = d } }
func by(user string) func(*share.Request)        { return func(r *share.Request) { r.User = user } }

// waiting returns the jobs that match, in the order.
func (c *cluster) waiting(match func(*share.Waiter) bool) (jobs []string) {
	for _, w := range slices.SortedFunc(c.Waiters(), func(a, b *share.Waiter) int { return order.ByTurn(a.Key, b.Key) }) {
		if match(w) {
			jobs = append(jobs, w.Key.TieBreak)
		}
	}
	return jobs
}

func (c *cluster) expectWaiting(what string, match func(*share.Waiter) bool, want string) {
	c.Helper()
	if got := strings.Join(c.waiting(match), " "); got != want {
		c.Errorf("%s: got [%s], want [%s]", what, got, want)
	}
}

func (c *cluster) expectOrder(want string) {
	c.Helper()
	c.expectWaiting("order", func(*share.Waiter) bool { return true }, want)
}

func (c *cluster) expectWithin(want string) {
	c.Helper()
	c.expectWaiting("within the guarantee", func(w *share.Waiter) bool { return w.Key.Within() }, want)
}

func (c *cluster) expectCeiling(capped, behind string) {
	c.Helper()
	c.expectWaiting("capped", func(w *share.Waiter) bool { return w.Verdict.Capped }, capped)
	c.expectWaiting("only behind", func(w *share.Waiter) bool { return w.Verdict.Behind && !w.Verdict.Capped }, behind)
}

// expectRuns takes the jobs that are within a guarantee, and those that are over.
func (c *cluster) expectRuns(within, over string) {
	c.Helper()
	for want, jobs := range map[bool]string{true: within, false: over} {
		for job := range strings.FieldsSeq(jobs) {
			if got := c.Book.Run(types.UID(job)).Guarantee != ""; got != want {
				c.Errorf("%s is within a guarantee: %t", job, got)
			}
		}
	}
}

func (c *cluster) expectDelay(w *share.Waiter, want time.Duration) {
	c.Helper()
	if got := w.Key.Turn.Sub(w.Key.Since); (got - want).Abs() > time.Millisecond {
		c.Errorf("the turn of %s is %s after its arrival, want %s", w.Key.TieBreak, got, want)
	}
}

func numbered(prefix string, i int) string { return fmt.Sprint(prefix, i) }
