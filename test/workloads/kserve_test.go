package workloads_test

import (
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// inferenceService returns the Deployments that KServe makes for a service on so many nodes. No KServe runs here,
// and the garbage collector leaves alone what is owned by a kind that it cannot find.
func (e *env) inferenceService(nodes string, workerReplicas int32) (service *metav1.PartialObjectMetadata, head, workers *appsv1.Deployment) {
	service = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "llm", UID: "llm"}}
	half := func(name string, replicas int32) *appsv1.Deployment {
		d := e.deployment(name, replicas)
		maps.Copy(d.Spec.Template.Labels, map[string]string{"app": "isvc." + name, "isvc.generation": "1"})
		d.Labels = maps.Clone(d.Spec.Template.Labels)
		d.OwnerReferences = []metav1.OwnerReference{{APIVersion: "serving.kserve.io/v1beta1", Kind: "InferenceService", Name: service.Name, UID: service.UID, Controller: new(true)}}
		d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "RAY_NODE_COUNT", Value: nodes}}
		return d
	}
	return service, half("llm-predictor", 1), half("llm-predictor-worker", workerReplicas)
}

func TestHeadAndWorkersOfAnInferenceServiceAreOneGang(t *testing.T) {
	e := newEnv(t, 2)
	service, head, workers := e.inferenceService("3", 2)
	e.Create(head)
	e.awaitTold(service, scheduling.ReasonWaitingForGangGroup, "PodGroup llm-predictor-worker-.* does not exist")
	e.Create(workers)
	e.awaitTold(service, scheduling.ReasonUnschedulable, "of 3 members fit")
	e.awaitPods(head.Name, 0, 1)
	e.awaitPods(workers.Name, 0, 2)
	e.AddNodes(4, 1)
	e.awaitPods(head.Name, 1, 0)
	e.awaitPods(workers.Name, 2, 0)

	for _, d := range []*appsv1.Deployment{head, workers} {
		e.Patch(d, `{"spec": {"template": {"metadata": {"labels": {"isvc.generation": "2"}}}}}`)
	}
	for _, d := range []*appsv1.Deployment{head, workers} {
		e.Await(d, "the end of its update", func() bool {
			s := d.Status
			return s.ObservedGeneration == d.Generation && s.Replicas == *d.Spec.Replicas && s.UpdatedReplicas == s.Replicas && s.ReadyReplicas == s.Replicas
		})
	}
}

func TestInferenceServiceIsSuspendedAndResumedHalfByHalf(t *testing.T) {
	e := newEnv(t, 2)
	_, head, workers := e.inferenceService("2", 1)
	e.Create(head, workers)
	e.awaitPods(workers.Name, 1, 0)
	for _, d := range []*appsv1.Deployment{workers, head} {
		e.Patch(d, `{"spec": {"replicas": 0}}`)
	}
	e.AwaitStopped("llm", scheduling.PhaseSuspended, "^InferenceService llm is suspended")

	e.Patch(workers, `{"spec": {"replicas": 1}}`)
	e.AwaitReason(e.awaitMinimums(1)[0].Name, scheduling.ReasonWaitingForGangGroup, "the workload of GangGroup llm-predictor-.* has stopped")
	e.awaitPods(workers.Name, 0, 1)
	e.Patch(head, `{"spec": {"replicas": 1}}`)
	e.awaitPods(workers.Name, 1, 0)
	e.awaitPods(head.Name, 1, 0)
}

func TestInferenceServiceWhoseHeadNeedsNoWorkersStarts(t *testing.T) {
	e := newEnv(t, 1)
	_, head, workers := e.inferenceService("1", 0)
	e.Create(head, workers)
	e.awaitPods(head.Name, 1, 0)
}

func TestInferenceServiceThatIsHalfLabelledIsToldSo(t *testing.T) {
	e := newEnv(t, 2)
	service, head, workers := e.inferenceService("2", 1)
	delete(workers.Labels, lockstep.GangLabel)
	delete(workers.Spec.Template.Labels, lockstep.GangLabel)
	e.Create(head, workers)
	e.awaitTold(service, workload.ReasonNotAGang, "llm-predictor-worker lack the label.*put it on the InferenceService")
	e.awaitPods(head.Name, 1, 0)
}
