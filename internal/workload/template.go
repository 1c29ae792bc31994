package workload

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/quantities"
)

// podTemplate is as much of a pod template as a role needs.
type podTemplate struct {
	Metadata marks `json:"metadata"`
	Spec     struct {
		placement      `json:",inline"`
		Containers     []container               `json:"containers"`
		InitContainers []container               `json:"initContainers"`
		Resources      requirements              `json:"resources"`
		ResourceClaims []corev1.PodResourceClaim `json:"resourceClaims"`
	} `json:"spec"`
}

type marks struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// placement is the fields of a pod that choose its scheduler and its nodes.
type placement struct {
	SchedulerName string            `json:"schedulerName"`
	NodeSelector  map[string]string `json:"nodeSelector"`
	Affinity      struct {
		NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity"`
	} `json:"affinity"`
	Tolerations []corev1.Toleration `json:"tolerations"`
}

type container struct {
	Resources     requirements                   `json:"resources"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
}

type requirements struct {
	Requests quantities.List `json:"requests"`
	Limits   quantities.List `json:"limits"`
}

// defaulted does what the API server does to a pod: a limit stands for a request that is missing.
func (r requirements) defaulted() corev1.ResourceRequirements {
	requests := corev1.ResourceList{}
	maps.Copy(requests, r.Limits)
	maps.Copy(requests, r.Requests)
	return corev1.ResourceRequirements{Requests: requests}
}

// addRole adds the role of the pods that are made from t, and returns it. The result is valid until the next call.
func (w *Workload) addRole(name string, size int32, t *podTemplate) *Role {
	w.templates = append(w.templates, t)
	w.Roles = append(w.Roles, Role{Name: name, Size: max(size, 0), Template: TemplateOf(t.Metadata.Labels)})
	return &w.Roles[len(w.Roles)-1]
}

// LaterPods describes the pods of a role that do not exist yet. Its zero value is for a role whose pods all come at once.
type LaterPods struct {
	Placeholder *schedulingv1alpha1.Placeholder
	// ClaimTemplates are the ResourceClaimTemplates of those pods, whose devices the placeholder lacks.
	ClaimTemplates []string
}

// laterPods returns what a pod that is made from t will ask for.
func (t *podTemplate) laterPods() LaterPods {
	var claimTemplates []string
	convert := func(containers []container) (converted []corev1.Container) {
		for _, c := range containers {
			converted = append(converted, corev1.Container{Resources: c.Resources.defaulted(), RestartPolicy: c.RestartPolicy})
		}
		return converted
	}
	p := &schedulingv1alpha1.Placeholder{
		NodeSelector: t.Spec.NodeSelector, NodeAffinity: t.Spec.Affinity.NodeAffinity, Tolerations: slices.Clone(t.Spec.Tolerations),
		Resources: resourcehelper.PodRequests(&corev1.Pod{Spec: corev1.PodSpec{
			Containers: convert(t.Spec.Containers), InitContainers: convert(t.Spec.InitContainers), Resources: new(t.Spec.Resources.defaulted()),
		}}, resourcehelper.PodResourcesOptions{}),
	}
	// Where nodes are tainted with the names of their devices, the admission plugin ExtendedResourceToleration gives pods these.
	for _, name := range slices.Sorted(maps.Keys(p.Resources)) {
		if gang.IsDevice(name) {
			p.Tolerations = append(p.Tolerations, corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	for _, claim := range t.Spec.ResourceClaims {
		if claim.ResourceClaimTemplateName != nil {
			claimTemplates = append(claimTemplates, *claim.ResourceClaimTemplateName)
		}
	}
	return LaterPods{Placeholder: p, ClaimTemplates: claimTemplates}
}
