package workload

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

// job is one gang, also where a CronJob has made it.
type job struct{}

func (job) API() API { return served("Job", "batch", "v1", "jobs").withUID() }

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

func (job) read(object *unstructured.Unstructured, w *Workload) error {
	j, err := decode[struct {
		Spec   jobSpec `json:"spec"`
		Status struct {
			Succeeded     int32      `json:"succeeded"`
			FailedIndexes string     `json:"failedIndexes"`
			Conditions    conditions `json:"conditions"`
		} `json:"status"`
	}](object)
	// The last two are set as soon as the outcome is decided, before the pods are deleted.
	w.Stopped = j.Spec.Suspend || j.Status.Conditions.anyTrue("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
	w.DeadlineSeconds = j.Spec.Deadline
	role := w.addRole("", j.Spec.size(), &j.Spec.Template)
	if j.Spec.Completions != nil {
		role.Left = new(*j.Spec.Completions - j.Status.Succeeded - countIndexes(j.Status.FailedIndexes))
	}
	return err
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
