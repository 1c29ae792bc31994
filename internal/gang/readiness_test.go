package gang_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func culpritOf(g gang.Gang) string {
	if m := g.NeverRan(); m != nil {
		return m.Name
	}
	return ""
}

func TestOnlyAGangThatWasNeverReadyHasACulprit(t *testing.T) {
	const started = "bind a0 a1 b0; "
	for name, tc := range map[string]struct{ script, culprit string }{
		"a bad image":                       {started + "ready a0 a1; bad-image b0", "b0"},
		"a missing Secret":                  {started + "no-secret a1", "a1"},
		"a crash loop":                      {started + "ready a0 b0; crash a1", "a1"},
		"the one that was bound first":      {"bind b0; wait 1; bad-image a0 a1 b0", "b0"},
		"a member has yet to be created":    {"bad-image a0", "a0"},
		"a slow pull":                       {started + "pulling a0", ""},
		"the crashing container runs":       {started + "crash a0; retry a0", ""},
		"the image is mended":               {started + "bad-image a0; pulling a0", ""},
		"the member is being deleted":       {started + "bad-image a0; kill a0", ""},
		"only the surplus is in trouble":    {started + "bad-image a2", ""},
		"it has been ready":                 {started + "ready a0 a1 b0; crash a0", ""},
		"a replacement has a bad image":     {started + "ready a0 a1 b0; fail a0; bad-image a2", ""},
		"one succeeded, the rest was ready": {started + "succeed b0; gone b0; ready a0 a1; crash a0", ""},
		"each was ready, not all at once":   {started + "ready a0 b0; crash a0; ready a1", "a0"},
		"the run before was ready":          {started + "ready a0 a1 b0; gone a0 a1 b0; wait 9; bind a2 a3; bad-image b1", "b1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(2, 1).play(tc.script)
			run := c.Groups[0].Members.Run()
			expect(t, "live", culpritOf(c.Gang), tc.culprit)
			expect(t, "restarted", culpritOf(c.restarted(run)), tc.culprit)
			expect(t, "with no status", culpritOf(c.restarted(gang.Run{})), "")
			expect(t, "with a status that does not say", culpritOf(c.restarted(gang.Run{Began: run.Began})), "")
		})
	}
}

func TestThePodsOverruleAStatusThatHasMissedTheirReadiness(t *testing.T) {
	c := newCluster(2).play("bind a0 a1; blind; wait 60; ready a0 a1; wait 600000; crash a0 a1")
	stale := c.Groups[0].Members.Run()
	expect(t, "the stored readiness", stale.Readiness, schedulingv1alpha1.RunNeverReady)
	expect(t, "after a restart", culpritOf(c.restarted(stale)), "")

	c.blind = false
	expect(t, "after a gap in the watch", culpritOf(c.play("crash a0 a1").Gang), "")
}

func TestALoweredMinimumThatIsReadyCounts(t *testing.T) {
	c := newCluster(2).play("ready a0; pulling a1")
	c.Groups[0].MinMember = 1
	expect(t, "the culprit", culpritOf(c.play("gone a1; crash a0").Gang), "")
}

func TestReadinessIsAdoptedAndNeverTakenBack(t *testing.T) {
	g := newCluster(1).play("bad-image a0").restarted(gang.Run{})
	for i, step := range []struct {
		stored  schedulingv1alpha1.RunReadiness
		culprit string
	}{
		{"", ""},
		{schedulingv1alpha1.RunNeverReady, "a0"},
		{"", "a0"},
		{schedulingv1alpha1.RunWasReady, ""},
		{schedulingv1alpha1.RunNeverReady, ""},
	} {
		// The two programs may differ by a second about the start of a run.
		g.Groups[0].Members.AdoptRun(gang.StoredRun{Run: gang.Run{Began: epoch.Add(time.Duration(i) * time.Second), Readiness: step.stored}})
		expect(t, "after "+string(step.stored), culpritOf(g), step.culprit)
	}
}

func TestTroubleIsSeenInEachStateOfALoop(t *testing.T) {
	type statuses = []corev1.ContainerStatus
	const pull = "ErrImagePull, ImagePullBackOff"
	const loop = "CrashLoopBackOff"
	ended := func(restarts, exitCode int32) corev1.ContainerStatus {
		return corev1.ContainerStatus{RestartCount: restarts, State: endedRun(exitCode, time.Second, epoch)}
	}
	for name, tc := range map[string]struct {
		init, containers statuses
		policy           corev1.RestartPolicy
		after            time.Duration
		reason           string
	}{
		"a slow pull":                   {containers: statuses{waiting("ContainerCreating")}},
		"a pull fails":                  {containers: statuses{waiting("ErrImagePull")}, reason: pull},
		"and backs off":                 {containers: statuses{waiting("ImagePullBackOff")}, reason: pull},
		"an init container's image":     {init: statuses{waiting("InvalidImageName")}, containers: statuses{waiting("PodInitializing")}, reason: "InvalidImageName"},
		"an init container's loop":      {init: statuses{ended(3, 1)}, reason: loop},
		"it has got through":            {init: statuses{ended(3, 0)}, policy: corev1.RestartPolicyAlways},
		"one crash":                     {containers: statuses{ended(0, 1)}},
		"one restart":                   {containers: statuses{runningAgain(1, time.Second, epoch)}},
		"the second crash":              {containers: statuses{ended(1, 1)}, reason: loop},
		"the backoff":                   {containers: statuses{waiting(loop)}, reason: loop},
		"the next try":                  {containers: statuses{runningAgain(2, time.Second, epoch)}, after: time.Minute, reason: loop},
		"a try that lasts":              {containers: statuses{runningAgain(2, time.Second, epoch)}, after: 2 * time.Minute},
		"a slow loop":                   {containers: statuses{runningAgain(2, 3*time.Minute, epoch)}, after: 4 * time.Minute, reason: loop},
		"rare crashes":                  {containers: statuses{runningAgain(9, time.Hour, epoch)}},
		"a service that exits with 0":   {containers: statuses{ended(2, 0)}, policy: corev1.RestartPolicyAlways, reason: loop},
		"a loop beside one that's over": {containers: statuses{runningAgain(2, time.Second, epoch), waiting(loop)}, after: time.Hour, reason: loop},
		"a bad image beside a loop":     {containers: statuses{waiting(loop), waiting("ErrImagePull")}, reason: pull},
	} {
		pod := newPod("a0", epoch, onNode("node"))
		pod.Spec.RestartPolicy = tc.policy
		pod.Status = corev1.PodStatus{InitContainerStatuses: tc.init, ContainerStatuses: tc.containers}
		var reason string
		if trouble := memberOf(pod).Trouble; trouble.Lasts(epoch.Add(tc.after)) {
			reason = trouble.Reason
		}
		expect(t, name, reason, tc.reason)
	}
}
