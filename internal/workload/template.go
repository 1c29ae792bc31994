package workload

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/quantities"
)

// podTemplate is as much of a pod template as a role needs.
type podTemplate struct {
	Metadata marks `json:"metadata"`
	Spec     struct {
		placement        `json:",inline"`
		Containers       []container                       `json:"containers"`
		InitContainers   []container                       `json:"initContainers"`
		Resources        requirements                      `json:"resources"`
		ResourceClaims   []corev1.PodResourceClaim         `json:"resourceClaims"`
		Spreads          []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
		RuntimeClassName string                            `json:"runtimeClassName"`
		HostNetwork      bool                              `json:"hostNetwork"`
		Volumes          []volume                          `json:"volumes"`
	} `json:"spec"`
}

type marks struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// placement is the fields of a pod that choose its scheduler and its nodes.
type placement struct {
	SchedulerName string              `json:"schedulerName"`
	NodeSelector  map[string]string   `json:"nodeSelector"`
	Affinity      corev1.Affinity     `json:"affinity"`
	Tolerations   []corev1.Toleration `json:"tolerations"`
}

type container struct {
	Name          string                         `json:"name"`
	Resources     requirements                   `json:"resources"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
	Ports         []corev1.ContainerPort         `json:"ports"`
	VolumeMounts  []corev1.VolumeMount           `json:"volumeMounts"`
}

type requirements struct {
	Requests quantities.List `json:"requests"`
	Limits   quantities.List `json:"limits"`
}

func (r requirements) converted() schedulingv1alpha1.Requirements {
	return schedulingv1alpha1.Requirements{Requests: corev1.ResourceList(r.Requests), Limits: corev1.ResourceList(r.Limits)}
}

type volume struct {
	Name      string                                    `json:"name"`
	Claim     *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
	Ephemeral struct {
		Template *volumeClaimTemplate `json:"volumeClaimTemplate"`
	} `json:"ephemeral"`
}

type volumeClaimTemplate struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec schedulingv1alpha1.VolumeClaimTemplate `json:"spec"`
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
}

// laterPods describes the pods that will be made from t. Any member of their role is taken to be made from it too.
// The placeholder's labels are its own, and never nil.
func (t *podTemplate) laterPods() LaterPods {
	spec := &t.Spec
	p := &schedulingv1alpha1.Placeholder{
		Labels:                    map[string]string{},
		NodeSelector:              spec.NodeSelector,
		NodeAffinity:              spec.Affinity.NodeAffinity,
		PodAffinity:               spec.Affinity.PodAffinity,
		PodAntiAffinity:           spec.Affinity.PodAntiAffinity,
		TopologySpreadConstraints: spec.Spreads,
		Tolerations:               spec.Tolerations,
		RuntimeClassName:          spec.RuntimeClassName,
		ResourceClaims:            spec.ResourceClaims,
		CopyOf:                    &schedulingv1alpha1.MemberSelector{},
	}
	maps.Copy(p.Labels, t.Metadata.Labels)
	if len(spec.Resources.Requests)+len(spec.Resources.Limits) > 0 {
		p.PodResources = new(spec.Resources.converted())
	}
	for _, c := range spec.InitContainers {
		kind := schedulingv1alpha1.ContainerInit
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			kind = schedulingv1alpha1.ContainerSidecar
		}
		p.Containers = append(p.Containers, c.converted(kind, spec.HostNetwork))
	}
	for _, c := range spec.Containers {
		p.Containers = append(p.Containers, c.converted("", spec.HostNetwork))
	}
	for _, v := range spec.Volumes {
		switch {
		case v.Claim != nil:
			p.Volumes = append(p.Volumes, schedulingv1alpha1.PlaceholderVolume{Name: v.Name, ClaimName: v.Claim.ClaimName})
		case v.Ephemeral.Template != nil:
			p.Volumes = append(p.Volumes, schedulingv1alpha1.PlaceholderVolume{Name: v.Name, Ephemeral: &v.Ephemeral.Template.Spec})
		}
	}
	return LaterPods{Placeholder: p}
}

// converted counts every port as one of the node if the pod is on the node's network.
func (c *container) converted(kind schedulingv1alpha1.ContainerType, hostNetwork bool) schedulingv1alpha1.PlaceholderContainer {
	converted := schedulingv1alpha1.PlaceholderContainer{Name: c.Name, Type: kind, Resources: c.Resources.converted()}
	for _, port := range c.Ports {
		if hostNetwork {
			port.HostPort = port.ContainerPort
		}
		if port.HostPort > 0 {
			converted.HostPorts = append(converted.HostPorts, schedulingv1alpha1.HostPort{Port: port.HostPort, Protocol: port.Protocol, IP: port.HostIP})
		}
	}
	return converted
}

// mounts reports whether some container mounts the named volume.
func (t *podTemplate) mounts(name string) bool {
	return slices.ContainsFunc(slices.Concat(t.Spec.Containers, t.Spec.InitContainers), func(c container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == name })
	})
}

// addClaimTemplates adds the volumes that a StatefulSet makes for each pod. Each takes the place of a volume of its name.
func (l LaterPods) addClaimTemplates(templates []volumeClaimTemplate) {
	p := l.Placeholder
	for _, template := range templates {
		name := template.Metadata.Name
		p.Volumes = slices.DeleteFunc(p.Volumes, func(v schedulingv1alpha1.PlaceholderVolume) bool { return v.Name == name })
		p.Volumes = append(p.Volumes, schedulingv1alpha1.PlaceholderVolume{Name: name, ClaimTemplate: &template.Spec})
	}
}

// keepExclusive adds the anti-affinity by which an operator's webhook keeps a domain for the pods that have one value of a label.
// It holds only among pods that agree in the labels of scope.
func (l LaterPods) keepExclusive(domain, label string, scope ...string) {
	antiAffinity := &corev1.PodAntiAffinity{}
	if written := l.Placeholder.PodAntiAffinity; written != nil {
		antiAffinity = written.DeepCopy()
	}
	term := corev1.PodAffinityTerm{
		TopologyKey:       domain,
		LabelSelector:     &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: label, Operator: metav1.LabelSelectorOpExists}}},
		MismatchLabelKeys: []string{label},
		MatchLabelKeys:    scope,
	}
	// Only JobSet's reaches into other namespaces.
	if label == jobKeyLabel {
		term.NamespaceSelector = &metav1.LabelSelector{}
	}
	antiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = append(antiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, term)
	l.Placeholder.PodAntiAffinity = antiAffinity
}
