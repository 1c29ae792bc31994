package overview

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const gpu = "nvidia.com/gpu"

var now = time.Unix(1_000_000, 0)

type totals = lockstepv1alpha1.DeviceTotals

func gpus(n int64) share.Amounts { return share.Amounts{{Name: gpu, Value: n}} }

// cluster builds a census. What is added goes to the last node.
type cluster struct{ queue.Census }

func newCluster() *cluster { return &cluster{queue.Census{Ranking: order.ByTurn}} }

func (c *cluster) node(capacity, allocatable int64) *cluster {
	c.Nodes = append(c.Nodes, &queue.NodeDevices{Name: fmt.Sprint("n", len(c.Nodes)), Capacity: gpus(capacity), Allocatable: gpus(allocatable)})
	return c
}

func (c *cluster) last() *queue.NodeDevices { return c.Nodes[len(c.Nodes)-1] }

func (c *cluster) cordoned() *cluster {
	c.last().OutOfService = true
	return c
}

func (c *cluster) use(n int64, use queue.Use) *cluster {
	use.Node = c.last().Name
	use.Amounts = gpus(n)
	c.Uses = append(c.Uses, &use)
	return c
}

func (c *cluster) pod(uid types.UID, n int64) *cluster { return c.use(n, queue.Use{UID: uid}) }

func (c *cluster) hold(pod types.UID, n int64, h hold.Hold) *cluster {
	h.Pod = gang.Requesting(nil, "", pod, c.last().Name, 0)
	c.Holds = append(c.Holds, queue.HeldRoom{Hold: &h, Amounts: gpus(n)})
	return c
}

// lends adds the hold of an ageing gang that needs its room after some time.
func (c *cluster) lends(n int64, neededIn time.Duration, awaited ...types.UID) *cluster {
	return c.hold("waiting", n, hold.Hold{Purpose: hold.Ageing, From: now.Add(neededIn), Until: now.Add(24 * time.Hour), Terms: &hold.Terms{}, Awaited: awaited})
}

// reserved adds a window of an hour.
func (c *cluster) reserved(startsIn time.Duration, namespaces ...string) *cluster {
	r := &calendar.Reservation{Name: "window", Start: now.Add(startsIn), End: now.Add(startsIn + time.Hour), Namespaces: sets.New(namespaces...)}
	c.Windows = append(c.Windows, calendar.Window{Reservation: r, Nodes: sets.New(c.last().Name)})
	slices.SortFunc(c.Windows, func(a, b calendar.Window) int { return a.Start.Compare(b.Start) })
	return c
}

func (c *cluster) status() lockstepv1alpha1.OverviewStatus {
	status, _ := StatusOf(c.Census, now)
	return status
}

// describe writes each opening as devices/nodes, and the time that is left.
func describe(openings []lockstepv1alpha1.Opening) (described []string) {
	for _, o := range openings {
		text := fmt.Sprintf("%d/%d", o.Devices, o.Nodes)
		if o.Until != nil {
			text += " " + o.Until.Sub(now).String()
		}
		described = append(described, text)
	}
	return described
}

func TestTotalsAndOpeningsOfOneNode(t *testing.T) {
	eight := func() *cluster { return newCluster().node(8, 8) }
	for name, c := range map[string]struct {
		cluster  *cluster
		want     totals
		openings []string
	}{
		"empty":                        {eight(), totals{Free: 8, FreeNodes: 1}, []string{"8/1"}},
		"cordoned":                     {eight().pod("a", 3).cordoned().lends(2, time.Hour), totals{InUse: 3, Unschedulable: 5}, nil},
		"unhealthy devices":            {newCluster().node(8, 6).pod("a", 1), totals{InUse: 1, Unschedulable: 2, Free: 5}, []string{"5/0"}},
		"unhealthy devices are in use": {newCluster().node(8, 4).pod("a", 7), totals{InUse: 7, Unschedulable: 1}, nil},
		"overcommitted":                {eight().pod("a", 6).pod("b", 1<<36), totals{InUse: 8}, nil},
		"nominated":                    {eight().use(3, queue.Use{Nominated: true}), totals{Held: 3, Free: 5}, []string{"5/0"}},
		"a firm hold":                  {eight().hold("lost", 3, hold.Hold{Purpose: hold.Repair}), totals{Held: 3, Free: 5}, []string{"5/0"}},
		"a hold for a pod that stops":  {eight().pod("lost", 3).hold("lost", 3, hold.Hold{Purpose: hold.Repair}), totals{InUse: 3, Free: 5}, []string{"5/0"}},
		"held and occupied":            {eight().pod("a", 4).lends(6, time.Hour, "a"), totals{InUse: 4, Held: 2, Free: 2}, []string{"2/0", "4/0 1h0m0s"}},
		"two gangs await the same pod": {eight().pod("a", 2).lends(2, time.Hour, "a").lends(1, time.Minute, "a"), totals{InUse: 2, Held: 2, Free: 4}, []string{"4/0", "6/0 1h0m0s"}},
		"lent":                         {eight().use(3, queue.Use{UID: "a", Borrowed: true}).lends(8, time.Hour, "a"), totals{InUse: 3, Lent: 3, Held: 5}, []string{"5/0 1h0m0s"}},
		"lent until the hold ends":     {eight().lends(8, 48*time.Hour), totals{Held: 8}, []string{"8/1 24h0m0s"}},
		"needed already":               {eight().lends(8, -time.Second), totals{Held: 8}, nil},
		"needed at an unknown time":    {eight().hold("a", 8, hold.Hold{Purpose: hold.Ageing, Until: now.Add(time.Hour)}), totals{Held: 8}, nil},
		"reserved":                     {eight().pod("a", 1).reserved(0, "team"), totals{InUse: 1, Reserved: 7}, nil},
		"reserved later":               {eight().reserved(3 * time.Hour).reserved(time.Hour), totals{Free: 8, FreeNodes: 1}, []string{"8/1 59m30s"}},
		"reserved in a moment":         {eight().reserved(time.Second), totals{Free: 8, FreeNodes: 1}, nil},
		"reserved before":              {eight().reserved(-time.Hour), totals{Free: 8, FreeNodes: 1}, []string{"8/1"}},
		"reserved before it is needed": {eight().lends(4, 2*time.Hour).reserved(time.Hour), totals{Held: 4, Free: 4}, []string{"8/1 59m30s"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.cluster.status().Devices[0]
			if openings := describe(got.Openings); !slices.Equal(openings, c.openings) {
				t.Errorf("the openings are %q, want %q", openings, c.openings)
			}
			got.Openings = nil
			c.want.Resource = gpu
			c.want.Total = 8
			c.want.Nodes = 1
			if diff := gocmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyDevicesThatNodesHaveAndThatCanBeCountedAreListed(t *testing.T) {
	c := newCluster().node(2, 2)
	c.last().Allocatable = c.last().Allocatable.Plus(share.Amounts{
		{Name: corev1.ResourceCPU, Value: 64000},
		{Name: "deviceclass.resource.kubernetes.io/fpga", Value: 4},
		{Name: "deviceclass.resource.kubernetes.io/shared", Value: share.Countless},
	}, 1)
	madeUp := share.Amounts{{Name: "tenant.example.com/secret", Value: 1}}
	c.Uses = []*queue.Use{{Node: "n0", Amounts: madeUp}, {Node: "gone", Amounts: gpus(1)}}
	c.Line = []queue.InLine{{Amounts: madeUp}}
	var got []string
	for _, d := range c.status().Devices {
		got = append(got, fmt.Sprint(d.Resource, " ", d.Free))
	}
	if want := []string{gpu + " 2", "fpga 4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGPUsComeBeforeMoreNumerousDevices(t *testing.T) {
	c := newCluster().node(8, 8)
	c.last().Capacity = append(gpus(8), share.Amounts{{Name: "rdma/hca", Value: 1000}}...)
	c.last().Allocatable = c.last().Capacity
	if devices := c.status().Devices; len(devices) != 2 || devices[0].Resource != gpu {
		t.Errorf("the devices are %+v", devices)
	}
}

func TestLineHasThoseLastWhomNoRoomWouldHelp(t *testing.T) {
	c := newCluster().node(8, 8)
	c.Line = []queue.InLine{
		{UID: "too-large", Key: order.Key{Priority: 9}, Amounts: gpus(1000), Aside: true},
		{UID: "plain", Key: order.Key{Priority: 1}, Amounts: gpus(1), IsPlainPod: true},
		{UID: "urgent", Key: order.Key{Priority: 2}, Amounts: gpus(8)},
	}
	status := c.status()
	want := lockstepv1alpha1.Line{Gangs: 2, PlainPods: 1, Front: []types.UID{"urgent", "plain", "too-large"}}
	if diff := gocmp.Diff(want, status.Line); diff != "" || status.Devices[0].Waiting != 9 {
		t.Errorf("the line waits for %d: %s", status.Devices[0].Waiting, diff)
	}
}

func TestListsKeepToTheBoundsOfTheCRD(t *testing.T) {
	c := newCluster()
	for i := range 300 {
		c.node(1, 1).reserved(time.Duration(i+1) * time.Hour)
		c.last().Allocatable = c.last().Allocatable.Plus(share.Amounts{{Name: corev1.ResourceName(fmt.Sprint("example.com/", i)), Value: 1}}, 1)
		c.Line = append(c.Line, queue.InLine{})
	}
	s := c.status()
	got := []int{len(s.Devices), len(s.Devices[0].Openings), len(s.Line.Front), int(s.Line.Gangs), len(s.Reservations)}
	if want := []int{64, 8, 256, 300, 32}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyMaintenanceHasItsName(t *testing.T) {
	got := newCluster().node(1, 1).reserved(time.Hour).reserved(2*time.Hour, "team").reserved(-2 * time.Hour).status().Reservations
	if len(got) != 2 || got[0].Name != "window" || got[1].Name != "" {
		t.Errorf("got %+v", got)
	}
}

func TestThinnedOpeningsAreTrueOnesAndKeepTheLargeGains(t *testing.T) {
	c := newCluster().node(1, 1)
	for hours, n := range []int64{1, 8, 1, 8, 1, 8, 8, 1, 8, 8} {
		c.node(n, n).lends(n, time.Duration(20-hours)*time.Hour)
	}
	want := []string{"1/1", "10/3 19h0m0s", "19/5 17h0m0s", "28/7 15h0m0s", "36/8 14h0m0s", "37/9 13h0m0s", "45/10 12h0m0s", "53/11 11h0m0s"}
	if got := describe(c.status().Devices[0].Openings); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func randomCluster(dice *rand.Rand) *cluster {
	c := newCluster()
	someTime := func() time.Duration { return time.Duration(dice.Int64N(int64(4*time.Hour))) - 2*time.Hour }
	for range 1 + dice.IntN(30) {
		c.node(8, 8-dice.Int64N(2))
		for i := range dice.IntN(5) {
			uid := types.UID(fmt.Sprint(c.last().Name, "-", i))
			switch n := 1 + dice.Int64N(5); dice.IntN(10) {
			case 0:
				c.cordoned()
			case 1:
				c.reserved(someTime().Truncate(time.Second))
			case 2, 3, 4:
				c.lends(n, someTime(), types.UID(c.last().Name+"-0"))
			default:
				c.use(n, queue.Use{UID: uid, Borrowed: dice.IntN(2) == 0})
			}
		}
	}
	return c
}

func TestRandomClustersAddUpAndStayAsTheyAreUntilTheyExpire(t *testing.T) {
	for seed := range uint64(500) {
		dice := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It has to be repeatable.
		c := randomCluster(dice)
		status, expires := StatusOf(c.Census, now)
		d := status.Devices[0]
		if d.InUse+d.Held+d.Reserved+d.Unschedulable+d.Free != d.Total || min(d.Held, d.Reserved, d.Unschedulable, d.Free, d.InUse-d.Lent) < 0 {
			t.Fatalf("seed %d: %+v", seed, d)
		}
		for i, o := range d.Openings {
			gains := i == 0 || (o.Devices > d.Openings[i-1].Devices && (d.Openings[i-1].Until == nil || o.Until.Before(d.Openings[i-1].Until)))
			if !gains || o.Devices > d.Free+d.Held {
				t.Fatalf("seed %d: the openings are %q, of %+v", seed, describe(d.Openings), d)
			}
		}

		slices.Reverse(c.Uses)
		slices.Reverse(c.Holds)
		later := gang.Earliest(expires, now.Add(1000*time.Hour)).Add(-time.Nanosecond)
		again, _ := StatusOf(c.Census, later)
		if diff := gocmp.Diff(status, again); diff != "" || later.Before(now) {
			t.Fatalf("seed %d: after %s, and in another order: %s", seed, later.Sub(now), diff)
		}
	}
}
