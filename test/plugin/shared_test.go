package plugin

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

const longName = "a-name-so-long-that-it-would-push-the-other-columns-out"

// share fills a site of 40 GPUs. Of those, vision runs 16 and speech 10, 8 are on a cordoned node, and the other 6 are held.
func (s *site) share(t *testing.T) {
	for i := range 5 {
		node := testcluster.Node(fmt.Sprint("gpu-", i), 8, map[string]string{rackLabel: fmt.Sprint("rack-", i/3)})
		node.Spec.Unschedulable = i == 4
		s.Create(node)
	}
	for _, name := range []string{"vision", "speech"} {
		s.Must(s.Cluster.CreateNamespace(t.Context(), name))
	}
	team := testcluster.Team("team-of-speech", 16, "speech")
	team.Spec.ReclaimAfterSeconds = new(int32(-1))
	s.Create(team)
	admin := s.admin(t)

	// A pod that crashed at once could be gone before the other is bound, and the run would have had only one.
	s.Create(newJob("vision", "last-night", 2, 4, 600))
	admin.sees("queue -n vision", "job/last-night Running - 8 gpu ")
	member := s.Kubectl("get", "pods", "--namespace=vision", "--output=jsonpath={.items[0].metadata.name}")
	s.Kubectl("annotate", "pod", member, "--namespace=vision", kubelet.Crash+"=3")
	admin.sees("why job/last-night -n vision", "failed at")
	s.Create(newJob("vision", "detector", 2, 8, 7200), newJob("speech", "transcribe", 1, 8, 3600))
	notebook := testcluster.Pod("speech", "notebook", 2)
	notebook.Spec.ActiveDeadlineSeconds = new(int64(1800))
	s.Create(notebook)
	admin.sees("status", "nvidia.com/gpu 40 26 ")

	template := &lockstep.GangTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: "vision", Name: lockstep.AutoTemplate}}
	template.Spec.ReserveAfterSeconds = new(int32(0))
	s.Create(template, newJob("vision", "scale-up", 4, 8, 86400))
	admin.sees("queue -n vision", "job/scale-up Reserving 1 ")
	s.Create(newJob("vision", longName, 2, 8, 0))
	start := time.Now().Add(72 * time.Hour)
	s.Create(testcluster.NodeReservation("firmware", map[string]string{rackLabel: "rack-1"}, start, start.Add(time.Hour)))
}

func TestSharedCluster(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.share(t)

	t.Run("Administrator", func(t *testing.T) {
		admin := s.admin(t)
		admin.sees("status", `nvidia.com/gpu 40 26 6 0 8 0 0/5 48\n.*The line has 2 gangs.*up to 6 with a limit of at most.*Maintenance firmware has 2 nodes`)
		admin.sees("queue -A", `vision job/detector - Running - 16 gpu \S+ 2h -\n.*job/scale-up - Reserving 1 32 gpu \S+ 1d [^-].*job/a-name\S+…\S+out - Waiting 2 16 gpu`)
		admin.sees("queue -n speech", `pod/notebook team-of-speech Running - 2 gpu \S+ 30m`)
		admin.sees("queue -n vision -o wide", "job/"+longName)
		admin.sees("teams", `team-of-speech nvidia.com/gpu 16 - 10 0 0 Within\n\(vision\) nvidia.com/gpu - - 16 16 48 Over`)
		admin.sees("nodes", `rack-0 .*job/scale-up.*\nrack-1 \d+ \d 0 8 0 .*firmware`)
		admin.sees("nodes -o wide", `gpu-4 0 0 0 8 0 Cordoned`)
		admin.sees("why job/scale-up -n vision", "It is next in line.*job/transcribe in speech.*Room is held for it on 4 nodes.*It starts by")
	})
	t.Run("RacksAddUpToTheOverview", func(t *testing.T) {
		admin := s.admin(t)
		var racks view.RackMap
		fixture.Must(t, json.Unmarshal([]byte(admin.sees("nodes -o json", "")), &racks))
		var status view.Status
		fixture.Must(t, yaml.Unmarshal([]byte(admin.sees("status -o yaml", "")), &status))
		var sum view.Room
		for _, rack := range racks.Racks {
			sum.Add(rack.Room)
		}
		totals := status.Devices[0]
		want := view.Room{Total: totals.Total, InUse: totals.InUse, Held: totals.Held, Reserved: totals.Reserved, Unschedulable: totals.Unschedulable, Free: totals.Free}
		if sum != want {
			t.Errorf("the racks have %+v, and the Overview %+v", sum, want)
		}
	})
	t.Run("Tenant", func(t *testing.T) { testTenant(t, s) })
	t.Run("Observer", func(t *testing.T) {
		observer := s.newUser(t, "observer", "vision")
		s.Kubectl("create", "clusterrolebinding", "observer", "--clusterrole=lockstep-observer", "--serviceaccount=default:observer")
		observer.sees("why job/scale-up", "job/transcribe in speech")
		for _, command := range []string{"nodes -o json", "teams -o json"} {
			if got, want := observer.sees(command, ""), s.admin(t).sees(command, ""); got != want {
				t.Errorf("%s shows the observer:\n%s\nand an administrator:\n%s", command, got, want)
			}
		}
	})
	t.Run("WhyTakesAnyName", func(t *testing.T) { testNames(t, s) })
	t.Run("HistoryIsATraceForTheReplay", func(t *testing.T) {
		admin := s.admin(t)
		admin.sees("history -n vision", `job/last-night 8 gpu .* Failed`)
		admin.sees("why last-night -n vision", `BackoffLimitExceeded.*exit.* 3.*kubectl logs`)
		trace := filepath.Join(t.TempDir(), "trace.csv")
		fixture.Must(t, os.WriteFile(trace, []byte(admin.sees("history -A -o csv", `\n\d+,\d+,600,2,4,vision,,job/last-night,Failed\n$`)), 0o600))
		replay := exec.CommandContext(t.Context(), testcluster.Binary("replay"), "-trace", trace, "-nodes", "5", "-config", testcluster.Path("config", "scheduler.yaml")) //nolint:gosec // Our own build.
		replay.Dir = t.TempDir()
		if report, err := replay.CombinedOutput(); err != nil || !strings.Contains(string(report), "Jobs: 1 ") {
			t.Errorf("the replay says (%v):\n%s", err, report)
		}
	})
	t.Run("Completion", func(t *testing.T) {
		admin := s.admin(t)
		admin.sees("__complete promote -n vision job/", "^job/"+longName+"\njob/scale-up\n:4")
		admin.sees("__complete why -n vision job sc", "^scale-up\n:4")
		admin.sees("__complete queue -n sp", "^speech\n:4")
	})
	t.Run("PromoteShowsInAWatch", func(t *testing.T) { testPromotion(t, s) })
	t.Run("SaysWhenAProgramHasNoLeader", func(t *testing.T) {
		s.Terminate(s.controller.Process)
		s.newUser(t, "anybody", "vision").sees("status -o json", `"leaderless": \{ "controller": true \}`)
		s.Terminate(s.scheduler.Process)
		s.admin(t).sees("why job/scale-up -n vision", "No Lockstep scheduler is leading")
	})
}

func testTenant(t *testing.T, s *site) {
	ana := s.newUser(t, "ana", "vision")
	ana.isRefused("queue", `you may not list PodGroups in namespace "vision"`)
	ana.sees("status", "nvidia.com/gpu 40 26 ")
	s.Kubectl("create", "rolebinding", "ana", "--namespace=vision", "--clusterrole=edit", "--serviceaccount=default:ana")

	others := regexp.MustCompile("speech|transcribe|notebook|rror")
	for command, own := range map[string]string{
		"status":           "40",
		"queue -A":         "job/detector",
		"why job/scale-up": "job/scale-up has waited",
		"nodes":            "job/detector",
		"teams":            "vision",
		"history -A":       "job/last-night",
	} {
		for _, format := range []string{"", " -o wide", " -o json", " -o yaml"} {
			if printed := ana.sees(command+format, own); others.MatchString(printed) {
				t.Errorf("kubectl lockstep %s%s shows a tenant:\n%s", command, format, printed)
			}
		}
	}
	ana.sees("why job/scale-up", "job/detector and 2 jobs of other namespaces")
	ana.isRefused("queue -n speech", `you may not list PodGroups in namespace "speech"`)
	ana.isRefused("promote job/scale-up", "you may not promote job/scale-up")
}

func testNames(t *testing.T, s *site) {
	admin := s.admin(t)
	member := s.Kubectl("get", "pods", "--namespace=vision", "--selector=job-name=detector", "--output=jsonpath={.items[0].metadata.name}")
	group := s.Kubectl("get", "podgroups", "--namespace=vision", "--selector=lockstep-scheduler.io/workload=detector", "--output=jsonpath={.items[0].metadata.name}")
	for _, name := range []string{"detector", "job detector", "jobs.batch/detector", "jobs.v1.batch/detector", "Job/detector", "pg/" + group, group, "pod/" + member, member} {
		admin.sees("why -n vision "+name, "job/detector has run for")
	}
	admin.sees("why -A transcribe", "In namespace speech: job/transcribe has run")

	// A Deployment makes its pods through a ReplicaSet, and these are plain ones without devices.
	pod := testcluster.Pod("", "", 0)
	pod.Labels["app"] = "web"
	pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	pod.Spec.NodeSelector = map[string]string{"nowhere": "true"}
	s.Create(&appsv1.Deployment{ObjectMeta: s.Meta("web"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
	}})
	admin.sees("why web -n "+s.Namespace, `pod/web-\S+ has waited`)
	admin.sees("why deploy/web -n "+s.Namespace, `pod/web-\S+ has waited.*node affinity/selector`)
	s.Kubectl("delete", "deployment", "web", "--namespace="+s.Namespace, "--cascade=foreground")

	s.Create(testcluster.Member(s.Namespace, "stray", "missing", 1))
	admin.sees("why stray -n "+s.Namespace, "PodGroup missing does not exist")
	paused := newJob(s.Namespace, "paused", 1, 1, 0)
	paused.Spec.Suspend = new(true)
	s.Create(paused)
	admin.sees("why paused -n "+s.Namespace, "job/paused is suspended")

	admin.isRefused("why job/detector", `job/detector is not found in namespace "default"`)
	admin.isRefused("why jbo/detector", `no resource type "jbo"`)
	admin.isRefused("why node/gpu-0", "a Node is no workload")
	admin.isRefused("promote --undo scale-up -n vision", "has not been promoted")
	admin.isRefused("why", "name one job")
	admin.isRefused("queue -o table", `unknown output format "table"`)
	admin.isRefused("nodes --resource tpu", `no node has the device "tpu"; the cluster has: nvidia.com/gpu`)
	admin.isRefused("nodes --rack-label row", `no node has the label "row"`)
	admin.isRefused("promote job/detector -n vision", "job/detector does not wait: its state is Running")
	admin.isRefused("promote notebook -n speech", "a plain pod cannot be promoted")
}

func testPromotion(t *testing.T, s *site) {
	admin := s.admin(t)
	watch := s.Cluster.PluginCommand(t.Context(), admin.kubeconfig, "queue", "--namespace=vision", "--watch")
	pipe, err := watch.StdoutPipe()
	fixture.Must(t, err)
	fixture.Must(t, watch.Start())
	giveUp := time.AfterFunc(testcluster.Patience, func() { _ = watch.Process.Kill() })
	defer giveUp.Stop()
	lines := bufio.NewScanner(pipe)
	awaitLine := func(pattern string) {
		t.Helper()
		for wanted := regexp.MustCompile(pattern); !wanted.MatchString(lines.Text()); {
			if !lines.Scan() {
				t.Fatalf("the watch has printed no line that matches %q", pattern)
			}
		}
	}
	awaitLine(`job/a-name\S+ +Waiting +2 `)

	admin.sees("promote -n vision job/"+longName, "promoted")
	awaitLine(`job/a-name\S+ +\S+ +1 `)
	admin.sees("why -n vision "+longName, "An administrator has promoted it.*because the gang has been promoted")
	admin.sees("queue -n vision", "job/a-name.*job/scale-up")
	admin.sees("promote --undo -n vision job/"+longName, "no longer promoted")
	if stored := s.Kubectl("get", "podgroups", "--namespace=vision", "--output=jsonpath={.items[*].status.promotedAt}"); stored != "" {
		t.Errorf("a promotion of %s is still stored", stored)
	}
	s.Delete(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "vision", Name: longName}})

	fixture.Must(t, watch.Process.Signal(os.Interrupt))
	if err := watch.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
}
