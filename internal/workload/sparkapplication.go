package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/quantities"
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
	NodeSelector      map[string]string `json:"nodeSelector"`
	OverheadFactor    string            `json:"memoryOverheadFactor"`
	Driver            sparkPod          `json:"driver"`
	Executor          sparkPod          `json:"executor"`
	DynamicAllocation struct {
		Enabled      bool  `json:"enabled"`
		MinExecutors int32 `json:"minExecutors"`
	} `json:"dynamicAllocation"`
}

type sparkPod struct {
	marks          `json:",inline"`
	placement      `json:",inline"`
	Template       podTemplate `json:"template"`
	Sidecars       []container `json:"sidecars"`
	Instances      *int32      `json:"instances"`
	Cores          int32       `json:"cores"`
	CoreRequest    string      `json:"coreRequest"`
	Memory         string      `json:"memory"`
	MemoryOverhead string      `json:"memoryOverhead"`
	GPU            struct {
		Name     corev1.ResourceName `json:"name"`
		Quantity int64               `json:"quantity"`
	} `json:"gpu"`
}

type sparkStatus struct {
	Application  sparkState `json:"applicationState"`
	SubmissionID string     `json:"submissionID"`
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
	w.Stopped = spec.Suspend || slices.Contains([]string{"COMPLETED", "FAILED"}, app.Status.Application.State)
	w.addRole("driver", 1, spec.templateOf(&spec.Driver))

	template := spec.templateOf(&spec.Executor)
	executors := w.addRole("executor", ptr.Deref(spec.Executor.Instances, 1), template)
	if dynamic := spec.DynamicAllocation; dynamic.Enabled {
		executors.Size = max(dynamic.MinExecutors, 1)
		if dynamic.MinExecutors == 0 {
			executors.Gang = executors.Name
			executors.Elastic = true
			return err
		}
	}
	requests, requestsErr := spec.executorRequests()
	template.Spec.Containers = slices.Concat(spec.Executor.Sidecars, []container{{Resources: requirements{Requests: requests}}})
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

// templateOf lays a role's own fields over its pod template.
func (s *sparkSpec) templateOf(p *sparkPod) *podTemplate {
	merged := func(layers ...map[string]string) map[string]string {
		all := map[string]string{}
		for _, layer := range layers {
			maps.Copy(all, layer)
		}
		return all
	}
	t := p.Template
	t.Metadata = marks{merged(t.Metadata.Labels, p.Labels), merged(t.Metadata.Annotations, p.Annotations)}
	t.Spec.SchedulerName = cmp.Or(p.SchedulerName, t.Spec.SchedulerName)
	t.Spec.NodeSelector = merged(t.Spec.NodeSelector, s.NodeSelector, p.NodeSelector)
	t.Spec.Affinity.NodeAffinity = cmp.Or(p.Affinity.NodeAffinity, t.Spec.Affinity.NodeAffinity)
	t.Spec.Tolerations = append(t.Spec.Tolerations, p.Tolerations...)
	return &t
}

// executorRequests works out what Spark will ask for an executor's own container.
func (s *sparkSpec) executorRequests() (quantities.List, error) {
	e := &s.Executor
	requests := quantities.List{}
	cpuErr := requests.UnmarshalJSON(fmt.Appendf(nil, `{"cpu": %q}`, cmp.Or(e.CoreRequest, fmt.Sprint(max(e.Cores, 1)))))
	heap, heapErr := mebibytes(cmp.Or(e.Memory, "1g"))
	// What runs outside the JVM is given more.
	defaultFactor := "0.1"
	if s.Type == "Python" || s.Type == "R" {
		defaultFactor = "0.4"
	}
	factor, factorErr := strconv.ParseFloat(cmp.Or(s.OverheadFactor, defaultFactor), 64)
	overhead, overheadErr := mebibytes(cmp.Or(e.MemoryOverhead, fmt.Sprintf("%.0f", max(float64(int64(factor*float64(heap))), 384))))
	requests[corev1.ResourceMemory] = *resource.NewQuantity((heap+overhead)<<20, resource.BinarySI)
	if e.GPU.Name != "" {
		requests[e.GPU.Name] = *resource.NewQuantity(e.GPU.Quantity, resource.DecimalSI)
	}
	return requests, errors.Join(cpuErr, heapErr, factorErr, overheadErr)
}

var jvmSize = regexp.MustCompile(`^(\d{1,12})(b|[kmgt]b?)?$`)

// mebibytes reads a size as Spark writes it, such as 512m or 4g. Without a unit it is in mebibytes.
func mebibytes(size string) (int64, error) {
	parts := jvmSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(size)))
	if parts == nil {
		return 0, fmt.Errorf("the executors' memory %q is no size such as 512m or 4g", size)
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	power := strings.IndexByte("bkmgt", cmp.Or(parts[2], "m")[0])
	// The bound is far beyond any node, and keeps the number of bytes from overflowing.
	return int64(min(n*float64(int64(1)<<(10*power))/(1<<20), 1<<40)), err
}
