package runlimit_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

const day = 24 * time.Hour

var (
	now  = time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)
	both = runlimit.Team{Name: "t", Default: day, Max: 7 * day}
)

type pods = []*corev1.Pod

func pod(gpus int64, limit time.Duration) *corev1.Pod {
	p := gang.Requesting(corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(gpus, resource.DecimalSI)}, "ns", "uid", "", 0)
	if limit > 0 {
		p.Spec.ActiveDeadlineSeconds = new(int64(limit / time.Second))
	}
	return p
}

func service(p *corev1.Pod) *corev1.Pod {
	p.Spec.RestartPolicy = corev1.RestartPolicyAlways
	return p
}

func ofRay(labels map[string]string) *corev1.Pod {
	p := pod(1, 0)
	p.Labels = labels
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "RayCluster", Controller: new(true)}}
	return p
}

func limited(limit time.Duration) *corev1.Pod { return gang.WithTeamLimit(pod(1, 0), "t", limit) }

func runningFor(age time.Duration, p *corev1.Pod) *corev1.Pod {
	p.Status.StartTime = new(metav1.NewTime(now.Add(-age)))
	return p
}

func TestLimitsOfANewRun(t *testing.T) {
	onlyDefault := runlimit.Team{Name: "t", Default: day}
	for name, c := range map[string]struct {
		team         runlimit.Team
		pods, toCome pods
		// want is the limit with which each pod runs.
		want []time.Duration
	}{
		"no Team":                            {runlimit.Team{}, pods{pod(1, 0), pod(1, day)}, nil, []time.Duration{0, day}},
		"a launcher ends with its workers":   {both, pods{pod(0, 0), pod(1, 0)}, nil, []time.Duration{day, day}},
		"and with workers to come":           {both, pods{pod(0, 0)}, pods{pod(1, 0)}, []time.Duration{day}},
		"no default without devices":         {onlyDefault, pods{pod(0, 0)}, nil, []time.Duration{0}},
		"no default beside limited workers":  {onlyDefault, pods{pod(0, 0), pod(1, 2*day)}, nil, []time.Duration{0, 2 * day}},
		"the default cuts no member short":   {both, pods{pod(0, 3*day), pod(1, 0)}, nil, []time.Duration{3 * day, 3 * day}},
		"the maximum caps any":               {both, pods{pod(1, 30*day), pod(0, 0), pod(1, time.Hour)}, nil, []time.Duration{7 * day, 7 * day, time.Hour}},
		"a service is spared":                {both, pods{service(pod(1, 0))}, pods{pod(1, 0)}, []time.Duration{0}},
		"a pod with a limit is no service":   {both, pods{service(pod(1, 30*day))}, nil, []time.Duration{7 * day}},
		"only a RayService's cluster is":     {both, pods{ofRay(map[string]string{"ray.io/serve": "false"}), ofRay(nil)}, nil, []time.Duration{0, day}},
		"a forged annotation gains nothing":  {both, pods{limited(30 * day)}, nil, []time.Duration{day}},
		"an earlier attempt's is not raised": {both, pods{limited(time.Hour)}, nil, []time.Duration{time.Hour}},
	} {
		run := c.team.NewRun(c.pods, c.toCome)
		for i, p := range c.pods {
			if got := gang.Limit(run.For(p, now).Applied(p)); got != c.want[i] {
				t.Errorf("%s: pod %d runs for %v, want %v", name, i, got, c.want[i])
			}
		}
	}
}

func TestLimitOfAPodThatJoinsARun(t *testing.T) {
	for name, c := range map[string]struct {
		team          runlimit.Team
		running, late *corev1.Pod
		want          time.Duration
		over          bool
	}{
		"it ends with the others":           {both, runningFor(time.Hour, limited(day)), pod(1, 0), 23 * time.Hour, false},
		"also once the Team has gone":       {runlimit.Team{}, runningFor(time.Hour, limited(day)), pod(1, 0), 23 * time.Hour, false},
		"or has lowered its limits":         {both, runningFor(day, limited(20*day)), pod(1, 0), 19 * day, false},
		"a shorter limit of its own stands": {both, runningFor(time.Hour, limited(day)), pod(1, time.Minute), time.Minute, false},
		"the maximum counts from the start": {both, runningFor(5*day, pod(1, 6*day)), pod(1, 6*day), 2 * day, false},
		"a run from before has none":        {both, runningFor(time.Hour, pod(1, 0)), pod(1, 0), 0, false},
		"or keeps its own":                  {both, runningFor(time.Hour, pod(1, 30*day)), pod(1, 30*day), 30 * day, false},
		"a service has no start to go by":   {both, runningFor(30*day, service(pod(1, 0))), pod(1, 0), day, false},
		"the run is over":                   {both, runningFor(day, limited(day)), pod(1, 0), time.Second, true},
	} {
		run := c.team.Joining(pods{c.late}, pods{c.running}, now)
		if got := gang.Limit(run.For(c.late, now).Applied(c.late)); got != c.want || run.IsOver(now) != c.over {
			t.Errorf("%s: it runs for %v and over is %t, want %v and %t", name, got, run.IsOver(now), c.want, c.over)
		}
	}
}

func TestStaggeredPodCountsFromItsOwnStart(t *testing.T) {
	late := pod(1, 0)
	if got := both.Staggered(pods{late}, pods{runningFor(23*time.Hour, limited(day))}).For(late, now).Length; got != day {
		t.Errorf("it gets %v", got)
	}
}
