// Package plugin runs `kubectl lockstep` through kubectl, against the installed chart and with the roles that users really have.
package plugin

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const rackLabel = "example.com/rack"

// site is a cluster with the chart installed.
type site struct {
	*fixture.Fixture
	scheduler, controller *fixture.Replica
}

func startSite(t *testing.T) *site {
	t.Helper()
	f := fixture.New(t, fixture.StartCluster(t, fixture.ForRelease(testcluster.Options{ControllerManager: true})))
	f.Install()
	return &site{Fixture: f, controller: f.StartReplica(fixture.Controller), scheduler: f.StartReplica(fixture.Scheduler)}
}

// user runs the plugin with one kubeconfig.
type user struct {
	t *testing.T
	// f fails t, which may be a subtest.
	f          *fixture.Fixture
	kubeconfig string
}

func (s *site) admin(t *testing.T) user {
	return s.userOf(t, s.Cluster.Kubeconfig)
}

func (s *site) userOf(t *testing.T, kubeconfig string) user {
	return user{t: t, f: fixture.New(t, s.Cluster), kubeconfig: kubeconfig}
}

// newUser returns a user without rights, whose context has the namespace. Her account is default:NAME.
func (s *site) newUser(t *testing.T, name, namespace string) user {
	t.Helper()
	s.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}})
	kubeconfig, err := s.Cluster.WriteKubeconfig(s.Cluster.Config.Host, s.Token(metav1.NamespaceDefault, name))
	s.Must(err)
	s.Kubectl("config", "set-context", "--current", "--namespace="+namespace, "--kubeconfig="+kubeconfig)
	return s.userOf(t, kubeconfig)
}

// sees waits until a command prints what the pattern matches, and returns all that it has printed. A default format must fit 100 columns.
func (u user) sees(command, pattern string) string {
	u.t.Helper()
	// Sentences are wrapped, so a space may be the end of a line.
	outcome := u.f.AwaitPlugin(u.kubeconfig, strings.ReplaceAll(pattern, " ", `\s+`), strings.Fields(command)...)
	printed := outcome.Stdout + outcome.Stderr
	for line := range strings.Lines(printed) {
		if !strings.Contains(command, " -o ") && utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 100 {
			u.t.Errorf("kubectl lockstep %s prints a line of over 100 columns:\n%s", command, line)
		}
	}
	return printed
}

// isRefused requires a command to fail with one line that matches the pattern, and to print nothing else.
func (u user) isRefused(command, pattern string) {
	u.t.Helper()
	outcome, err := u.f.Cluster.Plugin(u.t.Context(), u.kubeconfig, strings.Fields(command)...)
	fixture.Must(u.t, err)
	oneLine := regexp.MustCompile(`^error: [^\n]*` + pattern + `[^\n]*\n$`)
	if outcome.Code == 0 || outcome.Stdout != "" || !oneLine.MatchString(outcome.Stderr) {
		u.t.Errorf("kubectl lockstep %s should fail with one line that has %q, but gave %+v", command, pattern, outcome)
	}
}

// newJob returns a labelled Job that has no retries. A limit of 0 is none.
func newJob(namespace, name string, pods int32, gpus, limitSeconds int64) *batchv1.Job {
	pod := testcluster.Pod("", "", gpus)
	pod.Labels[lockstep.GangLabel] = lockstep.AutoTemplate
	if limitSeconds > 0 {
		pod.Spec.ActiveDeadlineSeconds = &limitSeconds
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: batchv1.JobSpec{
			Completions: &pods, Parallelism: &pods, BackoffLimit: new(int32(0)),
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		},
	}
}
