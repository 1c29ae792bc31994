package workload_test

import (
	"encoding/json"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

var started = time.Unix(1000, 0)

func parse[T any](t *testing.T, manifest string) *T {
	t.Helper()
	var object T
	if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func victim(t *testing.T, apiVersion, kind, manifest string) *corev1.Pod {
	t.Helper()
	pod := parse[corev1.Pod](t, manifest)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "owner", Controller: new(true)}}
	pod.Status.StartTime = new(metav1.NewTime(started))
	return pod
}

func TestEvictionEditsFollowTheJobsOwnPolicy(t *testing.T) {
	const (
		disrupted = `onPodConditions: [{type: DisruptionTarget, status: "True"}]`
		exited    = `onExitCodes: {operator: In, values: [1]}`
	)
	rules := func(list string) string {
		return `podReplacementPolicy: Failed, podFailurePolicy: {rules: [` + list + `]}`
	}
	uncounted := workload.EvictionEdits{Finalizer: batchv1.JobTrackingFinalizer}
	hidden := workload.EvictionEdits{Finalizer: batchv1.JobTrackingFinalizer, Label: "uid"}
	for _, test := range []struct {
		job, pod string
		want     workload.EvictionEdits
	}{
		{``, ``, uncounted},
		{rules(`{action: Ignore, ` + disrupted + `}`), ``, uncounted},
		{rules(`{action: Count, ` + disrupted + `}`), ``, workload.EvictionEdits{}},
		{rules(`{action: FailJob, ` + disrupted + `}`), ``, workload.EvictionEdits{LateAnnotation: batchv1.JobCompletionIndexAnnotation}},
		{rules(`{action: FailIndex, ` + disrupted + `}`), ``, workload.EvictionEdits{}},
		{rules(`{action: Ignore, ` + disrupted + `}, {action: FailJob, ` + disrupted + `}`), ``, uncounted},
		{rules(`{action: FailJob, onPodConditions: [{type: Ready, status: "False"}]}`), ``, hidden},
		{rules(`{action: FailIndex, ` + exited + `}`), ``, uncounted},
		{rules(`{action: Ignore, ` + disrupted + `}, {action: FailJob, ` + exited + `}`), ``, uncounted},
		{rules(`{action: FailJob, ` + exited + `}, {action: Ignore, ` + disrupted + `}`), ``, hidden},
		{``, `restartPolicy: OnFailure`, hidden},
		{`podReplacementPolicy: Failed`, `restartPolicy: OnFailure`, uncounted},
		{``, `activeDeadlineSeconds: 61`, uncounted},
		{``, `activeDeadlineSeconds: 60`, workload.EvictionEdits{}},
		{rules(`{action: Ignore, ` + disrupted + `}`), `activeDeadlineSeconds: 60`, workload.EvictionEdits{NoDisruption: true}},
	} {
		const selector = `selector: {matchLabels: {uid: a}, matchExpressions: [{key: absent, operator: DoesNotExist}]}`
		job := parse[unstructured.Unstructured](t, `{kind: Job, spec: {`+selector+`, `+test.job+`}}`)
		pod := victim(t, "batch/v1", "Job", `spec: {`+test.pod+`}`)
		if got := workload.EvictionEditsOf(pod, job, started.Add(time.Minute)); got != test.want {
			t.Errorf("Job {%s}, pod {%s}: got %+v, want %+v", test.job, test.pod, got, test.want)
		}
	}
	if got := workload.EvictionEditsOf(victim(t, "batch/v1", "Job", `{}`), nil, started); got != uncounted {
		t.Errorf("a Job that cannot be read gives %+v", got)
	}
}

func TestVictimsOfTheTrainingOperatorLeaveItsSight(t *testing.T) {
	for _, kind := range []string{"PyTorchJob", "TFJob", "XGBoostJob", "JAXJob", "PaddleJob"} {
		if got := workload.EvictionEditsOf(victim(t, "kubeflow.org/v1", kind, `{}`), nil, started); got.Label != "training.kubeflow.org/operator-name" {
			t.Errorf("%s: got %+v", kind, got)
		}
	}
}

func TestOnlyARunThatIsUnderWayAndLosesItsChiefIsRerun(t *testing.T) {
	head := victim(t, "ray.io/v1", "RayCluster", `metadata: {labels: {ray.io/node-type: head}}`)
	worker := victim(t, "ray.io/v1", "RayCluster", `metadata: {labels: {ray.io/node-type: worker}}`)
	overdueHead := head.DeepCopy()
	overdueHead.Spec.ActiveDeadlineSeconds = new(int64(1))
	driver := victim(t, "sparkoperator.k8s.io/v1beta2", "SparkApplication", `metadata: {labels: {spark-role: driver, sparkoperator.k8s.io/submission-id: a}}`)
	mpiWorker := victim(t, "kubeflow.org/v1", "MPIJob", `{}`)
	const (
		ray   = `kind: RayJob, status: {rayClusterName: owner, jobDeploymentStatus: Running}`
		spark = `kind: SparkApplication, status: {submissionID: a, applicationState: {state: RUNNING}}`
	)
	for _, test := range []struct {
		pod         *corev1.Pod
		owner, want string
	}{
		{head, ray, `{"status":{"jobDeploymentStatus":"Suspending"}}`},
		{worker, ray, `null`},
		{overdueHead, ray, `null`},
		{head, ray + `, spec: {suspend: true}`, `null`},
		{head, ray + `, spec: {submissionMode: InteractiveMode}`, `null`},
		{head, `kind: RayJob, status: {rayClusterName: next, jobDeploymentStatus: Running}`, `null`},
		{head, `kind: RayJob, status: {rayClusterName: owner, jobDeploymentStatus: Complete}`, `null`},
		{head, `kind: RayJob, status: {rayClusterName: owner, jobDeploymentStatus: Running, jobStatus: SUCCEEDED}`, `null`},
		{driver, spark, `{"status":{"applicationState":{"state":"INVALIDATING"}}}`},
		{mpiWorker, `kind: MPIJob`, `{"metadata":{"annotations":{"lockstep-scheduler.io/suspended-for-eviction":"true"}},"spec":{"runPolicy":{"suspend":true}}}`},
		{mpiWorker, `kind: MPIJob, spec: {runPolicy: {suspend: true}}`, `null`},
		{mpiWorker, `kind: MPIJob, status: {conditions: [{type: Succeeded, status: "True"}]}`, `null`},
		{victim(t, "kubeflow.org/v2beta1", "MPIJob", `{}`), `kind: MPIJob`, `null`},
		{driver, spark + `, spec: {suspend: true}`, `null`},
		{driver, `kind: SparkApplication, status: {submissionID: next, applicationState: {state: RUNNING}}`, `null`},
		{driver, `kind: SparkApplication, status: {submissionID: a, applicationState: {state: SUCCEEDING}}`, `null`},
	} {
		got, err := json.Marshal(workload.RerunOf(test.pod, parse[unstructured.Unstructured](t, "{"+test.owner+"}"), started.Add(time.Minute)))
		if err != nil || string(got) != test.want {
			t.Errorf("%v of {%s}: got %s (%v), want %s", test.pod.Labels, test.owner, got, err, test.want)
		}
	}
}
