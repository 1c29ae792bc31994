package demand

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const (
	// GroupLabel has the UID of the PodGroup that a demand pod is for.
	GroupLabel = "lockstep-scheduler.io/demand-for"
	// tenantLabel has a [tenant].
	tenantLabel = "lockstep-scheduler.io/demand-tenant"
)

// tenant stands for a namespace without naming it.
type tenant string

func tenantOf(namespace string) tenant { return tenant(digest(namespace)) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// shape is all that a demand pod takes from its gang: what a member asks of a node. No image, volume, account or label is among that.
type shape struct {
	Group         string
	PriorityClass string
	Requests      corev1.ResourceList
	NodeSelector  map[string]string
	NodeAffinity  *corev1.NodeAffinity
	Tolerations   []corev1.Toleration
	// Repels and Spreads select demand pods of the same gang.
	Repels  []corev1.PodAffinityTerm
	Spreads []corev1.TopologySpreadConstraint
}

// shapeOf takes the gang's PriorityClass, because Cluster Autoscaler adds no nodes for the lowest priorities.
func shapeOf(r role, priorityClass string) shape {
	s := shape{
		Group:         string(r.UID),
		PriorityClass: priorityClass,
		Requests:      quota.RemoveZeros(gang.Requests(r.model)),
		NodeSelector:  r.model.Spec.NodeSelector,
		Tolerations:   r.model.Spec.Tolerations,
	}
	if affinity := r.model.Spec.Affinity; affinity != nil {
		s.NodeAffinity = affinity.NodeAffinity
	}
	return s
}

func (s *shape) withoutResources() shape {
	without := *s
	without.Requests = nil
	return without
}

// String is the same for two shapes only if they are.
func (s *shape) String() string {
	// Nothing in a shape can fail to be encoded.
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

// pod returns a demand pod of this shape.
func (s *shape) pod(name string, t tenant, from *corev1.PodTemplate) *corev1.Pod {
	template := from.Template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{GroupLabel: s.Group, tenantLabel: string(t)},
		Annotations: template.Annotations,
		// Cluster Autoscaler simulates only one of the pods that are alike and have one controller.
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "PodTemplate", Name: from.Name, UID: from.UID, Controller: new(true)}},
	}}
	maps.Copy(pod.Labels, template.Labels)
	// Devices and huge pages need a limit.
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: s.Requests, Limits: s.Requests}
	pod.Spec.PriorityClassName = s.PriorityClass
	pod.Spec.NodeSelector = s.NodeSelector
	pod.Spec.Tolerations = s.Tolerations
	pod.Spec.TopologySpreadConstraints = s.Spreads
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: s.NodeAffinity}
	if len(s.Repels) > 0 {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: s.Repels}
	}
	return pod
}

// trimmed returns as much of a demand pod as is cached.
func trimmed(pod *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			Labels: pod.Labels, DeletionTimestamp: pod.DeletionTimestamp,
		},
		Status: corev1.PodStatus{Conditions: pod.Status.Conditions},
	}
}
