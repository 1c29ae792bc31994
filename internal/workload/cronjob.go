package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// cronJob has no gang, since each of its Jobs is one. It is read for marks in the wrong place.
type cronJob struct{}

// CronJobKind is the name of that kind.
const CronJobKind = "CronJob"

func (cronJob) API() API { return served(CronJobKind, "batch", "v1", "cronjobs") }

func (cronJob) identify(*corev1.Pod) (Identity, bool) { return Identity{}, false }

func (cronJob) read(object *unstructured.Unstructured, w *Workload) error {
	c, err := decode[struct {
		Spec struct {
			JobTemplate struct {
				Spec jobSpec `json:"spec"`
			} `json:"jobTemplate"`
		} `json:"spec"`
	}](object)
	w.templates = []*podTemplate{&c.Spec.JobTemplate.Spec.Template}
	return err
}
