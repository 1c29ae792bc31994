package gang_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func limitedTo(seconds int64) podOption {
	return func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = &seconds }
}

func startedAt(seconds int) podOption {
	return func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(at(seconds))) }
}

func goneBy(seconds int) podOption {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(at(seconds))) }
}

func TestEndIsTheFirstThatIsStillCredible(t *testing.T) {
	var unknown time.Time
	bound := func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at(900))}}
	}
	for name, tc := range map[string]struct {
		pod            []podOption
		promised, want time.Time
	}{
		"nothing is said":               {nil, unknown, unknown},
		"limit from the start":          {[]podOption{limitedTo(500), bound, startedAt(950)}, unknown, at(1450)},
		"limit from the bind":           {[]podOption{limitedTo(500), bound}, unknown, at(1400)},
		"limit of an assumed pod":       {[]podOption{limitedTo(500)}, unknown, at(1500)},
		"promise before the limit":      {[]podOption{limitedTo(500)}, at(1100), at(1100)},
		"limit before the promise":      {[]podOption{limitedTo(500)}, at(2000), at(1500)},
		"a minute past the promise":     {nil, at(940), at(940)},
		"broken promise":                {nil, at(939), unknown},
		"broken promise, with a limit":  {[]podOption{limitedTo(500)}, at(939), at(1500)},
		"a limit that nobody enforces":  {[]podOption{limitedTo(10), bound}, unknown, unknown},
		"terminating":                   {[]podOption{limitedTo(5), goneBy(1030)}, at(1010), at(1030)},
		"stuck, whatever it has agreed": {[]podOption{limitedTo(500), goneBy(939)}, at(2000), unknown},
	} {
		expect(t, name, gang.EndOf(newPod("p", epoch, tc.pod...), tc.promised, at(1000)), tc.want)
	}
}

func TestPodIsStuckAMinuteAfterItsGracePeriod(t *testing.T) {
	expect(t, "running", gang.Stuck(newPod("p", epoch), at(1000)), false)
	for now, want := range map[int]bool{0: false, 90: false, 91: true} {
		expect(t, at(now).String(), gang.Stuck(newPod("p", epoch, goneBy(30)), at(now)), want)
	}
}

func TestControllerSaysWhetherAPodIsRunsForever(t *testing.T) {
	for kind, want := range map[string]struct{ endless, permanent bool }{
		"Job": {}, "ReplicaSet": {endless: true}, "ReplicationController": {endless: true}, "StatefulSet": {endless: true}, "DaemonSet": {true, true}, "Node": {true, true},
	} {
		pod := newPod("p", epoch)
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet"}, {Kind: kind, Controller: new(true)}}
		expect(t, kind+" keeps it running", gang.RunsForever(pod), want.endless)
		expect(t, kind+" makes it permanent", gang.Permanent(pod), want.permanent)
	}
}
