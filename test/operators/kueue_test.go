package operators_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// Kueue's visibility server would listen on every interface.
var kueue = &operator{
	program: "kueue", module: "sigs.k8s.io/kueue", pinnedIn: "kueue", crds: "config/components/crd/bases", webhooks: "config/components/webhook",
	prepare: (*env).prepareKueue, config: `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
webhook: {host: 127.0.0.1, port: $port, certDir: $certs}
namespace: kueue-system
featureGates: {VisibilityOnDemand: false}
integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}`,
}

// prepareKueue gives Kueue's certificate management what it waits for: a Secret, and CRDs that have a conversion webhook.
// Its certificate is never used, but without it Kueue would read one from /etc.
func (e *env) prepareKueue(address string) {
	e.Helper()
	e.Must(cluster.CreateNamespace(e.Context(), "kueue-system"))
	e.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kueue-system", Name: "kueue-webhook-server-cert"}})
	for _, plural := range []string{"clusterqueues", "cohorts", "localqueues", "multikueueclusters", "workloads"} {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + ".kueue.x-k8s.io"}}
		e.Edit(crd, func() {
			// With one version, nothing is ever converted.
			crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
			crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: new("https://" + address + "/convert")}, ConversionReviewVersions: []string{"v1"},
			}}
		})
	}
}

var inQueue = set("/metadata/labels", "{kueue.x-k8s.io/queue-name: jobs}")

// addTeam applies the queues of the recipe, with the namespace as the team.
func (e *env) addTeam(cohort string) {
	e.Helper()
	queues := strings.NewReplacer("vision", e.Namespace, "everyone", cohort, "gpus", cohort).Replace(e.recipe("Sharing a cluster with Kueue"))
	file, err := cluster.WriteFile("queues-*.yaml", []byte(queues))
	e.Must(err)
	e.Kubectl("apply", "--filename="+file)
}

func TestKueueKeepsTwoJobsFromSplittingAQuota(t *testing.T) {
	e := newEnv(t, 7, jobSet, kueue)
	e.addQuota(64)
	first := e.applyRecipe("Job", "one", inQueue)
	second := e.applyRecipe("Job", "other", inQueue)
	// Both become eligible at the same moment, and Kueue may admit either.
	e.addTeam("splitting")
	var admitted string
	e.Eventually(func() error {
		pods := e.ListPods()
		if len(pods) == 0 {
			return errors.New("no Job has been admitted")
		}
		admitted = pods[0].Labels[workloadLabel]
		return nil
	})
	if admitted == second.GetName() {
		first, second = second, first
	}

	// Kueue counts quota and not nodes, so it admits a Job that does not fit yet.
	e.awaitNoRoom(first, 0, 8)
	e.AddNode(nodeGPUs)
	pods := e.awaitPods(first, 8, 0)
	e.awaitPods(second, 0, 0)

	e.SetPhase(corev1.PodSucceeded, pods...)
	e.awaitPods(second, 8, 0)
}

func TestKueueReclaimsWhatATeamHasBorrowed(t *testing.T) {
	borrower := newEnv(t, 16, jobSet, kueue)
	lender := &env{t, fixture.New(t, cluster)}
	borrower.addTeam("sharing")
	lender.addTeam("sharing")
	own := borrower.applyRecipe("Job", "own", inQueue)
	borrower.awaitPods(own, 8, 0)
	// Kueue suspends the Job that it admitted last, and of two from the same second the one with the lower UID.
	awaitNextSecond()
	borrowed := borrower.applyRecipe("Job", "borrowed", inQueue, set("/spec/backoffLimit", "0"))
	borrower.awaitPods(borrowed, 8, 0)

	sameNodes := set("/spec/template/spec/nodeSelector", "{"+fixture.Label+": "+borrower.Namespace+"}")
	pods := lender.awaitPods(lender.applyRecipe("Job", "reclaiming", inQueue, sameNodes), 8, 0)
	borrower.awaitPods(borrowed, 0, 0)
	borrower.awaitWhole(8)

	lender.SetPhase(corev1.PodSucceeded, pods...)
	borrower.awaitPods(borrowed, 8, 0)
	borrower.AwaitRunsOf("borrowed", "Suspended 8, runs 8")
	borrower.expectNoLoss()
}

func TestJobAndJobSetSurviveEvictionsUnderKueue(t *testing.T) {
	e := newEnv(t, 8, jobSet, kueue)
	e.addTeam("evictions")
	job := e.applyRecipe("Job", "job", inQueue)
	e.SetPhase(corev1.PodSucceeded, e.survivesEvictions(job, 8)...)
	e.expectStatus(job, "{.status.failed}{.status.succeeded}", "8")
	e.awaitRunsAfterEvictions(job, "Succeeded", 8)
	e.survivesEvictions(e.applyRecipe("JobSet", "set", inQueue, remove("/spec/failurePolicy")), 4)
}

// outwait moves the admission of a job back by more than the default timeout of waitForPodsReady, and waits until Kueue has suspended it.
func (e *env) outwait(job client.Object) {
	e.Helper()
	admission := e.Kubectl("get", "workloads.kueue.x-k8s.io", "--namespace="+e.Namespace, "--selector=kueue.x-k8s.io/job-uid="+string(job.GetUID()),
		"--output=jsonpath={.items[0].metadata.name}")
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: "kueue.x-k8s.io", Version: "v1beta2", Kind: "Workload"})
	e.Get(e.Namespace, admission, object)
	e.EditStatus(object, func() {
		conditions, _, err := unstructured.NestedSlice(object.Object, "status", "conditions")
		e.Must(err)
		for _, condition := range conditions {
			condition.(map[string]any)["lastTransitionTime"] = time.Now().Add(-31 * time.Minute).UTC().Format(time.RFC3339)
		}
		e.Must(unstructured.SetNestedSlice(object.Object, conditions, "status", "conditions"))
	})
	e.awaitEventOn(object.GetUID(), "EvictedDueToPodsReadyTimeout")
	e.awaitPods(job, 0, 0)
}

// Kueue admits the job again after a minute.
func TestGangThatWaitsForLongerThanKueueAllowsKeepsItsPlace(t *testing.T) {
	for recipe, minimum := range map[string]int32{"Job": 8, "JobSet": 4} {
		t.Run(recipe, func(t *testing.T) {
			size := int(minimum)
			e := newEnv(t, size, jobSet, kueue)
			e.addTeam("timeout-" + strings.ToLower(recipe))
			occupant := e.AddPod(nodeGPUs)
			e.AwaitRunning(occupant)
			older := e.applyRecipe(recipe, "older", inQueue)
			e.awaitNoRoom(older, 0, size)
			awaitNextSecond()
			younger := e.applyRecipe(recipe, "younger")
			e.awaitNoRoom(younger, 0, size)

			e.outwait(older)
			e.awaitMinimums(minimum)
			e.awaitPods(older, 0, size)
			for _, group := range e.awaitMinimums(minimum, minimum) {
				e.AwaitReason(group.Name, v1alpha1.ReasonUnschedulable, "")
			}
			e.Delete(occupant)
			e.awaitPods(older, size, 0)
			e.awaitPods(younger, 0, size)
		})
	}
}

func TestKueueAdmitsJobSetsWhole(t *testing.T) {
	e := newEnv(t, 12, jobSet, kueue)
	e.addTeam("jobsets")
	// Each needs 48 of the quota's 64 GPUs, although the nodes would take both.
	sixWorkers := set("/spec/replicatedJobs/0/replicas", "3")
	first := e.applyRecipe("JobSet", "first", inQueue, sixWorkers)
	pods := e.awaitPods(first, 6, 0)
	second := e.applyRecipe("JobSet", "second", inQueue, sixWorkers)
	e.failWorker(pods)
	pods = e.awaitPodsExcept(first, pods, 6, 0)
	e.awaitPods(second, 0, 0)

	e.SetPhase(corev1.PodSucceeded, pods...)
	e.awaitPods(second, 6, 0)
}
