package install_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func TestRelease(t *testing.T) {
	c := startCluster(t, testcluster.Options{ControllerManager: true})
	restricted := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	c.create(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home, Labels: restricted}})
	c.install(t, "--set=extraSchedulerNames={scheduler-plugins-scheduler}")

	t.Run("PodsAreAdmittedAndProtected", c.podsAreAdmittedAndProtected)
	t.Run("UsersWriteGroupsButNotStatus", c.usersWriteGroupsButNotStatus)
	t.Run("RequestsDoNotQueueWithWorkloads", c.requestsDoNotQueueWithWorkloads)

	leaders, holders := map[string]*replica{}, map[string]string{}
	for _, name := range []string{scheduler, controller} {
		leaders[name] = c.startReplica(t, name)
		holders[name] = c.awaitLeader(t, name, "")
		c.startReplica(t, name)
	}
	c.runWorkloads(t)
	t.Run("ExtraName", func(t *testing.T) {
		c.site(t).start("job", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "scheduler-plugins-scheduler" })
	})
	t.Run("Monitoring", func(t *testing.T) { c.monitoringNamesOnlyWhatIsExported(t, leaders) })
	t.Run("Failover", func(t *testing.T) {
		for _, leader := range leaders {
			leader.stop(t)
		}
		for name, old := range holders {
			c.awaitLeader(t, name, old)
		}
		gangStartsWhole(c.site(t))
	})
	err := c.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-scheduler"}, &coordinationv1.Lease{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("kube-scheduler's Lease should not exist here, but reading it gave: %v", err)
	}
}

// awaitLeader returns the holder of the component's Lease, once that is not old.
func (c *cluster) awaitLeader(t *testing.T, name, old string) (holder string) {
	t.Helper()
	c.eventually(t, func() error {
		var lease coordinationv1.Lease
		if err := c.Get(t.Context(), client.ObjectKey{Namespace: home, Name: name}, &lease); err != nil {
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
func (c *cluster) podsAreAdmittedAndProtected(t *testing.T) {
	for _, name := range []string{scheduler, controller} {
		var budget policyv1.PodDisruptionBudget
		var service corev1.Service
		var pods corev1.PodList
		c.get(t, home, name, &service)
		c.eventually(t, func() error {
			c.get(t, home, name, &budget)
			must(t, c.List(t.Context(), &pods, client.InNamespace(home), client.MatchingLabels(service.Spec.Selector)))
			if len(pods.Items) != 2 || budget.Status.ExpectedPods != 2 {
				return fmt.Errorf("%s: the Service selects %d pods and the budget %d, want 2", name, len(pods.Items), budget.Status.ExpectedPods)
			}
			return nil
		})
		pod := pods.Items[0]
		if *pod.Spec.Priority <= 0 || pod.Status.QOSClass == corev1.PodQOSBestEffort || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
			t.Errorf("%s has priority %d, QoS %s and scheduler %s", name, *pod.Spec.Priority, pod.Status.QOSClass, pod.Spec.SchedulerName)
		}
	}
}

func (c *cluster) usersWriteGroupsButNotStatus(t *testing.T) {
	for role, writes := range map[string]bool{"view": false, "edit": true, "admin": true} {
		c.kubectl(t, "create", "rolebinding", role, "--namespace=default", "--clusterrole="+role, "--user="+role)
		for group, resource := range map[string]string{"scheduling.x-k8s.io": "podgroups", "lockstep-scheduler.io": "ganggroups"} {
			for _, access := range []struct {
				verb, subresource string
				want              bool
			}{{"list", "", true}, {"create", "", writes}, {"delete", "", writes}, {"update", "status", false}, {"patch", "status", false}} {
				c.eventually(t, func() error {
					review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
						User: role,
						ResourceAttributes: &authorizationv1.ResourceAttributes{
							Namespace: "default", Verb: access.verb, Group: group, Resource: resource, Subresource: access.subresource,
						},
					}}
					if c.create(t, review); review.Status.Allowed != access.want {
						return fmt.Errorf("%s may %s %s: %t", role, access.verb, path.Join(resource, access.subresource), review.Status.Allowed)
					}
					return nil
				})
			}
		}
	}
}

// requestsDoNotQueueWithWorkloads asks the API server where it queued a request. None of these changes anything.
func (c *cluster) requestsDoNotQueueWithWorkloads(t *testing.T) {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/" + home + "/leases/"
	for _, request := range []struct{ account, method, path, level string }{
		{scheduler, http.MethodPost, "/api/v1/namespaces/default/pods/absent/binding", "workload-high"},
		{scheduler, http.MethodPut, leases + scheduler, "leader-election"},
		{controller, http.MethodPut, leases + controller, "leader-election"},
	} {
		var level flowcontrolv1.PriorityLevelConfiguration
		c.get(t, "", request.level, &level)
		config := rest.AnonymousClientConfig(c.Config)
		config.BearerToken = c.token(t, home, request.account)
		httpClient, err := rest.HTTPClientFor(config)
		must(t, err)
		c.eventually(t, func() error {
			empty, err := http.NewRequestWithContext(t.Context(), request.method, config.Host+request.path, strings.NewReader("{}"))
			must(t, err)
			response, err := httpClient.Do(empty)
			must(t, err)
			must(t, response.Body.Close())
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
			c := startCluster(t, testcluster.Options{APIServerFlags: flags, ControllerManager: true})
			c.install(t)
			c.startReplica(t, scheduler)
			c.startReplica(t, controller)
			c.runWorkloads(t)
			if out := c.kubectl(t, "get", "pg", "--namespace=gang", "--output=name"); out != "podgroup.scheduling.x-k8s.io/job\n" {
				t.Errorf("kubectl get pg found %q", out)
			}
			native := strings.Contains(c.kubectl(t, "api-resources", "--api-group=scheduling.k8s.io"), "PodGroup")
			if native != (name == "native-podgroups") {
				t.Errorf("Kubernetes' own PodGroups are served: %t", native)
			}
		})
	}
}
