package workload

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

// job is one gang, also where a CronJob has made it.
type job struct{}

// JobKind is the name of that kind.
const JobKind = "Job"

func (job) API() API { return served(JobKind, "batch", "v1", "jobs").withUID() }

func (k job) identify(pod *corev1.Pod) (Identity, bool) { return controlledBy(pod, k.API()) }

type jobSpec struct {
	Parallelism *int32      `json:"parallelism"`
	Completions *int32      `json:"completions"`
	Suspend     bool        `json:"suspend"`
	Deadline    int64       `json:"activeDeadlineSeconds"`
	Template    podTemplate `json:"template"`
}

// size returns how many pods run at once.
func (s *jobSpec) size() int32 {
	parallelism := ptr.Deref(s.Parallelism, 1)
	return min(parallelism, ptr.Deref(s.Completions, parallelism))
}

type jobStatus struct {
	Active    int32 `json:"active"`
	Succeeded int32 `json:"succeeded"`
	Uncounted struct {
		Succeeded []string `json:"succeeded"`
	} `json:"uncountedTerminatedPods"`
	FailedIndexes string     `json:"failedIndexes"`
	Conditions    conditions `json:"conditions"`
}

// left returns how many more pods the Job will run to their end, or nil if it does not know yet.
func (s *jobStatus) left(spec *jobSpec) *int32 {
	succeeded := s.Succeeded + int32(len(s.Uncounted.Succeeded)) //nolint:gosec // The list has at most 500 entries.
	switch {
	case s.Conditions.anyTrue("Complete", "SuccessCriteriaMet"):
		return new(int32(0))
	case spec.Completions != nil:
		return new(max(*spec.Completions-succeeded-countIndexes(s.FailedIndexes), 0))
	case succeeded > 0:
		// After one success, a Job without completions makes no more pods.
		return &s.Active
	}
	return nil
}

func (job) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := decode[struct {
		Spec   jobSpec   `json:"spec"`
		Status jobStatus `json:"status"`
	}](object)
	// The first of each pair is set as soon as the outcome is decided, before the pods are deleted.
	w.Stop = j.Status.Conditions.stop(j.Spec.Suspend, []string{"SuccessCriteriaMet", "Complete"}, []string{"FailureTarget", "Failed"})
	w.DeadlineSeconds = j.Spec.Deadline
	if w.Parent != nil && rayJobAPI.isKindOf(w.Parent) {
		w.Component = "submitter"
	}
	size := j.Spec.size()
	role := w.addRole("", size, &j.Spec.Template)
	role.Exact = true
	if left := j.Status.left(&j.Spec); left != nil && *left < size {
		role.Left = left
		w.Completion = completionOf(object, &j.Spec.Template, size-*left, j.Status.FailedIndexes != "")
	}
	return err
}

// completionOf returns nil for a Job that is no part of a JobSet, or is about to be made again.
func completionOf(object *unstructured.Unstructured, template *podTemplate, pods int32, failed bool) *Completion {
	id, inJobSet := jobSet{}.identify(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: template.Metadata.Labels, Annotations: template.Metadata.Annotations}})
	if !inJobSet || object.GetDeletionTimestamp() != nil {
		return nil
	}
	id.Kind = jobSet{}.API().Kind
	return &Completion{Of: id, Pods: pods, Failed: failed}
}

// countIndexes counts a list such as "1,3-5".
func countIndexes(list string) (n int32) {
	for interval := range strings.SplitSeq(list, ",") {
		if first, last, isRange := strings.Cut(interval, "-"); isRange {
			n += number(last) - number(first) + 1
		} else if first != "" {
			n++
		}
	}
	return n
}

// number reads a count that a controller has written. Anything else is 0.
func number(text string) int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0
	}
	return max(int32(n), 0)
}
