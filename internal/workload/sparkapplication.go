package workload

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const sparkPrefix = "sparkoperator.k8s.io/"

// sparkApplication is a driver, and the executors that the driver makes once it runs.
type sparkApplication struct{}

func (sparkApplication) API() API {
	return served("SparkApplication", "sparkoperator.k8s.io", "v1beta2", "sparkapplications")
}

func (sparkApplication) identify(pod *corev1.Pod) (Identity, bool) {
	id := Identity{Name: pod.Labels[sparkPrefix+"app-name"], Role: pod.Labels["spark-role"], Revision: pod.Labels[sparkPrefix+"submission-id"]}
	return id, id.Name != ""
}

type sparkSpec struct {
	Suspend           bool              `json:"suspend"`
	Type              string            `json:"type"`
	Conf              map[string]string `json:"sparkConf"`
	NodeSelector      map[string]string `json:"nodeSelector"`
	OverheadFactor    string            `json:"memoryOverheadFactor"`
	Driver            sparkPod          `json:"driver"`
	Executor          sparkPod          `json:"executor"`
	DynamicAllocation struct {
		Enabled      bool   `json:"enabled"`
		MinExecutors *int32 `json:"minExecutors"`
	} `json:"dynamicAllocation"`
}

type sparkPod struct {
	marks          `json:",inline"`
	placement      `json:",inline"`
	Template       podTemplate `json:"template"`
	Sidecars       []container `json:"sidecars"`
	Instances      *int32      `json:"instances"`
	Cores          *int32      `json:"cores"`
	CoreRequest    string      `json:"coreRequest"`
	Memory         string      `json:"memory"`
	MemoryOverhead string      `json:"memoryOverhead"`
	GPU            struct {
		Name     corev1.ResourceName `json:"name"`
		Quantity int64               `json:"quantity"`
	} `json:"gpu"`
}

type sparkStatus struct {
	Application struct {
		State string `json:"state"`
		Error string `json:"errorMessage"`
	} `json:"applicationState"`
	SubmissionID string `json:"submissionID"`
	EndedAt      string `json:"terminationTime"`
}

// stop returns why the application has stopped, or nil. suspend is what its spec says.
func (s *sparkStatus) stop(suspend bool) *schedulingv1alpha1.Stop {
	switch {
	case s.Application.State == "COMPLETED":
		return newStop(schedulingv1alpha1.StopSucceeded, "", s.EndedAt)
	case s.Application.State == "FAILED":
		return newStop(schedulingv1alpha1.StopFailed, s.Application.Error, s.EndedAt)
	case suspend:
		return newStop(schedulingv1alpha1.StopSuspended, "", "")
	}
	return nil
}

type sparkState struct {
	State string `json:"state"`
}

func (sparkApplication) read(object *unstructured.Unstructured, w *Workload) error {
	app, err := decode[struct {
		Spec   sparkSpec   `json:"spec"`
		Status sparkStatus `json:"status"`
	}](object)
	spec := &app.Spec
	w.Stop = app.Status.stop(spec.Suspend)
	conf := spec.conf()
	w.addRole("driver", 1, spec.templateOf("driver", &spec.Driver, conf, object.GetLabels()))

	template := spec.templateOf("executor", &spec.Executor, conf, object.GetLabels())
	size, dynamic, sizeErr := conf.executors()
	err = errors.Join(err, sizeErr)
	executors := w.addRole("executor", size, template)
	if dynamic && size == 0 {
		executors.Size = 1
		executors.Gang = executors.Name
		executors.Elastic = true
		return err
	}
	requests, requestsErr := conf.executorRequests(spec.Type)
	// The operator's webhook sets this over what Spark has asked for.
	if gpu := spec.Executor.GPU; gpu.Name != "" && gpu.Quantity > 0 {
		requests[gpu.Name] = *resource.NewQuantity(gpu.Quantity, resource.DecimalSI)
	}
	// Spark lays its requests over those of the template's first container, and keeps the others as they are.
	containers := slices.Clone(template.Spec.Containers)
	if len(containers) == 0 {
		containers = []container{{}}
	}
	own := &containers[0].Resources
	for name, amount := range own.Requests {
		if _, set := requests[name]; !set {
			requests[name] = amount
		}
	}
	own.Requests = requests
	template.Spec.Containers = slices.Concat(spec.Executor.Sidecars, containers)
	executors.Later = template.laterPods()
	return errors.Join(err, requestsErr)
}

// rerunOfSpark is for the eviction of a driver. INVALIDATING is the state that the operator sets when the spec changes.
// Unlike a suspension it uses up none of onFailureRetries.
func rerunOfSpark(driver *corev1.Pod, object *unstructured.Unstructured) *RerunStatus {
	app, err := decode[struct {
		Spec struct {
			Suspend bool `json:"suspend"`
		} `json:"spec"`
		Status sparkStatus `json:"status"`
	}](object)
	isCurrent := app.Status.SubmissionID == driver.Labels[sparkPrefix+"submission-id"]
	underWay := slices.Contains([]string{"SUBMITTED", "RUNNING", "UNKNOWN"}, app.Status.Application.State)
	if err != nil || app.Spec.Suspend || !isCurrent || !underWay {
		return nil
	}
	return &RerunStatus{Spark: &sparkState{State: "INVALIDATING"}}
}

// templateOf lays Spark's properties over a role's pod template, and the spec's fields over those. The operator also passes on the application's own labels.
func (s *sparkSpec) templateOf(role string, p *sparkPod, conf sparkConf, ownLabels map[string]string) *podTemplate {
	merged := func(layers ...map[string]string) map[string]string {
		all := map[string]string{}
		for _, layer := range layers {
			maps.Copy(all, layer)
		}
		return all
	}
	t := p.Template
	prefix := "spark.kubernetes." + role + "."
	t.Metadata.Labels = merged(t.Metadata.Labels, conf.under(prefix+"label."), ownLabels, p.Labels)
	t.Metadata.Annotations = merged(t.Metadata.Annotations, conf.under(prefix+"annotation."), p.Annotations)
	t.Spec.SchedulerName = cmp.Or(p.SchedulerName, conf[prefix+"scheduler.name"], conf["spark.kubernetes.scheduler.name"], t.Spec.SchedulerName)
	t.Spec.NodeSelector = merged(t.Spec.NodeSelector, conf.under("spark.kubernetes.node.selector."), s.NodeSelector, conf.under(prefix+"node.selector."), p.NodeSelector)
	t.Spec.Affinity.NodeAffinity = cmp.Or(p.Affinity.NodeAffinity, t.Spec.Affinity.NodeAffinity)
	t.Spec.Affinity.PodAffinity = cmp.Or(p.Affinity.PodAffinity, t.Spec.Affinity.PodAffinity)
	t.Spec.Affinity.PodAntiAffinity = cmp.Or(p.Affinity.PodAntiAffinity, t.Spec.Affinity.PodAntiAffinity)
	t.Spec.Tolerations = append(t.Spec.Tolerations, p.Tolerations...)
	return &t
}
