package install_test

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestRelease(t *testing.T) {
	e := startCluster(t, testcluster.Options{ControllerManager: true})
	restricted := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	e.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home, Labels: restricted}})
	e.Install("--set=extraSchedulerNames={scheduler-plugins-scheduler}")

	e.subtest("PodsAreAdmittedAndProtected", (*env).podsAreAdmittedAndProtected)
	e.subtest("UsersWriteGroupsButNotStatus", (*env).usersWriteGroupsButNotStatus)
	e.subtest("UsersHaveNoRightToTeamsOrReservations", (*env).usersHaveNoRightToTeamsOrReservations)
	e.subtest("EverybodyReadsTheOverviewAndAnObserverAll", (*env).everybodyReadsTheOverviewAndAnObserverAll)
	e.subtest("SchedulerSetsLimitsButNoImages", (*env).schedulerSetsLimitsButNoImages)
	e.subtest("RequestsDoNotQueueWithWorkloads", (*env).requestsDoNotQueueWithWorkloads)

	leaders := map[string]*fixture.Replica{}
	holders := map[string]string{}
	for _, name := range []string{scheduler, controller} {
		leaders[name] = e.StartReplica(name)
		holders[name] = e.awaitLeader(name, "")
		e.StartReplica(name)
	}
	e.runScenarios()
	e.subtest("Calendar", func(e *env) {
		e.AddNode(2)
		team := testcluster.Team(e.Namespace, 0, e.Namespace)
		team.Spec.MaxRunSeconds = new(int32(60))
		window := testcluster.NodeReservation(e.Namespace, e.Labels(), time.Now().Add(time.Hour), time.Now().Add(2*time.Hour))
		e.Create(team, window)
		e.Await(window, "a node", func() bool { return window.Status.Nodes == 1 })
		e.startGang("job")
		e.Delete(team)
		e.Delete(window)
	})
	e.awaitOverview()
	e.subtest("ExtraName", func(e *env) {
		e.AddNode(2)
		e.startGang("job", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "scheduler-plugins-scheduler" })
	})
	e.subtest("Monitoring", func(e *env) { e.monitoringNamesOnlyWhatIsExported(leaders) })
	e.subtest("KubernetesVersion", func(e *env) { e.expectKubernetesVersion(leaders[scheduler]) })
	e.subtest("Failover", func(e *env) {
		for _, leader := range leaders {
			e.stopReplica(leader)
		}
		for name, old := range holders {
			e.awaitLeader(name, old)
		}
		gangStartsWhole(e)
	})
	err := e.Cluster.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-scheduler"}, &coordinationv1.Lease{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("kube-scheduler's Lease should not exist here, but reading it gave: %v", err)
	}
}

// awaitLeader returns the holder of the component's Lease, once that is not old.
func (e *env) awaitLeader(name, old string) (holder string) {
	e.Helper()
	e.Eventually(func() error {
		var lease coordinationv1.Lease
		if err := e.Cluster.Get(e.Context(), client.ObjectKey{Namespace: home, Name: name}, &lease); err != nil {
			return err
		}
		if holder = ptr.Deref(lease.Spec.HolderIdentity, ""); holder == "" || holder == old {
			return fmt.Errorf("the Lease %s has no new holder", name)
		}
		return nil
	})
	return holder
}

// podsAreAdmittedAndProtected looks at the Deployments' real pods, which got past the Restricted level if they exist.
func (e *env) podsAreAdmittedAndProtected() {
	for _, name := range []string{scheduler, controller} {
		var budget policyv1.PodDisruptionBudget
		var service corev1.Service
		var pods corev1.PodList
		e.Get(home, name, &service)
		e.Eventually(func() error {
			e.Get(home, name, &budget)
			e.Must(e.Cluster.List(e.Context(), &pods, client.InNamespace(home), client.MatchingLabels(service.Spec.Selector)))
			if len(pods.Items) != 2 || budget.Status.ExpectedPods != 2 {
				return fmt.Errorf("%s: the Service selects %d pods and the budget %d, want 2", name, len(pods.Items), budget.Status.ExpectedPods)
			}
			return nil
		})
		pod := pods.Items[0]
		if *pod.Spec.Priority <= 0 || pod.Status.QOSClass == corev1.PodQOSBestEffort || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
			e.Errorf("%s has priority %d, QoS %s and scheduler %s", name, *pod.Spec.Priority, pod.Status.QOSClass, pod.Spec.SchedulerName)
		}
	}
}

func (e *env) usersWriteGroupsButNotStatus() {
	for role, writes := range map[string]bool{"view": false, "edit": true, "admin": true} {
		e.Kubectl("create", "rolebinding", role, "--namespace=default", "--clusterrole="+role, "--user="+role)
		for resource, group := range map[string]string{"podgroups": "scheduling.x-k8s.io", "ganggroups": "lockstep-scheduler.io", "gangtemplates": "lockstep-scheduler.io"} {
			for _, access := range []struct {
				verb, subresource string
				want              bool
			}{{"list", "", true}, {"create", "", writes}, {"delete", "", writes}, {"update", "status", false}, {"patch", "status", false}} {
				e.Eventually(func() error {
					review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
						User: role,
						ResourceAttributes: &authorizationv1.ResourceAttributes{
							Namespace: "default", Verb: access.verb, Group: group, Resource: resource, Subresource: access.subresource,
						},
					}}
					if e.Create(review); review.Status.Allowed != access.want {
						return fmt.Errorf("%s may %s %s: %t", role, access.verb, path.Join(resource, access.subresource), review.Status.Allowed)
					}
					return nil
				})
			}
		}
	}
}

func (e *env) schedulerSetsLimitsButNoImages() {
	pod := e.NewPod("limited", "", 0)
	e.Create(pod)
	config := rest.AnonymousClientConfig(e.Cluster.Config)
	config.BearerToken = e.Token(home, scheduler)
	asScheduler, err := client.New(config, client.Options{})
	e.Must(err)
	patch := func(spec string) error {
		return asScheduler.Patch(e.Context(), pod, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":`+spec+`}`)), client.DryRunAll)
	}
	e.Eventually(func() error {
		if err := patch(`{"containers": [{"name": "main", "image": "other"}]}`); err == nil || !strings.Contains(err.Error(), "may not change the image") {
			return errors.Join(errors.New("the policy has not refused another image"), err)
		}
		return nil
	})
	e.Must(patch(`{"activeDeadlineSeconds": 60}`))
	e.DeleteAndWait(pod)
}

// usersHaveNoRightToTeamsOrReservations binds the roles for the whole cluster, since a RoleBinding could grant nothing cluster-scoped anyway.
func (e *env) usersHaveNoRightToTeamsOrReservations() {
	may := func(user, verb, resource string) bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: "lockstep-scheduler.io", Resource: resource},
		}}
		e.Create(review)
		return review.Status.Allowed
	}
	for _, role := range []string{"view", "edit", "admin"} {
		user := "everywhere-" + role
		e.Kubectl("create", "clusterrolebinding", user, "--clusterrole="+role, "--user="+user)
		e.Eventually(func() error {
			if !may(user, "list", "ganggroups") {
				return fmt.Errorf("the binding of %s is not in force", user)
			}
			return nil
		})
		for _, verb := range []string{"get", "list", "create", "update", "patch", "delete"} {
			if may(user, verb, "teams") || may(user, verb, "nodereservations") {
				e.Errorf("%s may %s Teams or NodeReservations", role, verb)
			}
		}
	}
}

// requestsDoNotQueueWithWorkloads asks the API server where it queued a request. None of these changes anything.
func (e *env) requestsDoNotQueueWithWorkloads() {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/" + home + "/leases/"
	for _, request := range []struct{ account, method, path, level string }{
		{scheduler, http.MethodPost, "/api/v1/namespaces/default/pods/absent/binding", "workload-high"},
		{scheduler, http.MethodPut, leases + scheduler, "leader-election"},
		{controller, http.MethodPut, leases + controller, "leader-election"},
	} {
		var level flowcontrolv1.PriorityLevelConfiguration
		e.Get("", request.level, &level)
		config := rest.AnonymousClientConfig(e.Cluster.Config)
		config.BearerToken = e.Token(home, request.account)
		httpClient, err := rest.HTTPClientFor(config)
		e.Must(err)
		e.Eventually(func() error {
			empty, err := http.NewRequestWithContext(e.Context(), request.method, config.Host+request.path, strings.NewReader("{}"))
			e.Must(err)
			response, err := httpClient.Do(empty)
			e.Must(err)
			e.Must(response.Body.Close())
			if response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) != string(level.UID) {
				return fmt.Errorf("%s %s does not queue at %s", request.method, request.path, request.level)
			}
			return nil
		})
	}
}

func TestOtherAPIServersNeedNoFlags(t *testing.T) {
	for name, flags := range map[string][]string{
		"1.34":             {"--emulated-version=1.34"},
		"1.35":             {"--emulated-version=1.35"},
		"1.36":             {"--emulated-version=1.36"},
		"native-podgroups": {"--feature-gates=GenericWorkload=true", "--runtime-config=scheduling.k8s.io/v1beta1=true"},
	} {
		t.Run(name, func(t *testing.T) {
			e := startCluster(t, testcluster.Options{APIServerFlags: flags, ControllerManager: true})
			e.Install()
			e.StartReplica(scheduler)
			e.StartReplica(controller)
			if name == "1.34" || name == "1.35" {
				e.subtest("refusal", (*env).checkRefusals)
			} else {
				e.awaitScheduler(ours, asksFor(testcluster.GPU, "1"))
			}
			namespaces := e.runScenarios()
			if out := e.Kubectl("get", "pg", "--namespace="+namespaces["gang"], "--output=name"); out != "podgroup.scheduling.x-k8s.io/job\n" {
				t.Errorf("kubectl get pg found %q", out)
			}
			native := strings.Contains(e.Kubectl("api-resources", "--api-group=scheduling.k8s.io"), "PodGroup")
			if native != (name == "native-podgroups") {
				t.Errorf("Kubernetes' own PodGroups are served: %t", native)
			}
			if native {
				e.subtest("native", nativePodGroupIsAGang)
			}
		})
	}
}
