package source

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// Coming describes the members of a group that do not exist yet. It costs the same for any number of them.
type Coming struct {
	// Pod is what they all ask of a node. Its rank and its own claims are those of none in particular.
	Pod *corev1.Pod
	// Obstacle, unless empty, says why such a pod cannot be planned.
	Obstacle string
	// OwnVolumes has the volumes for which each pod has a PersistentVolumeClaim of its own name, with what that is made from if it does
	// not exist. That is nil if it is not known.
	OwnVolumes map[string]*corev1.PersistentVolumeClaimSpec
	// Devices counts the DRA devices that each gets from ResourceClaimTemplates, by their classes' resource names.
	Devices corev1.ResourceList

	numbering workload.Numbering
}

// ownClaimName is how a StatefulSet names the claim of a pod's volume.
func ownClaimName(volume, pod string) string { return volume + "-" + pod }

// newComing makes pod the group's made-up pod.
func newComing(group *gang.Spec, pod *corev1.Pod) *Coming {
	c := &Coming{Pod: pod, OwnVolumes: map[string]*corev1.PersistentVolumeClaimSpec{}, numbering: workload.Numbering{First: group.FirstRank}}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == ownClaimName(v.Name, pod.Name) {
			c.OwnVolumes[v.Name] = nil
		}
	}
	if p := group.Placeholder; p != nil {
		c.numbering.PodsPerJob = int(p.PodsPerJob)
		c.Devices = devicesOf(pod, p.ClaimTemplates)
		for _, v := range p.Volumes {
			if v.ClaimTemplate != nil {
				c.OwnVolumes[v.Name] = new(claimSpecOf(v.ClaimTemplate))
			}
		}
	}
	pod.Namespace = group.Namespace
	pod.Name = group.Name + "-placeholder"
	pod.UID = gang.PlaceholderUID(group.UID)
	pod.Labels = overlaid(pod.Labels, map[string]string{schedulingv1alpha1.PodGroupLabel: group.Name})
	c.nameClaims(pod)
	return c
}

// devicesOf leaves out a request for a share of a device.
func devicesOf(pod *corev1.Pod, templates map[string]*resourcev1.ResourceClaimSpec) corev1.ResourceList {
	devices := corev1.ResourceList{}
	for _, claim := range pod.Spec.ResourceClaims {
		template := templates[ptr.Deref(claim.ResourceClaimTemplateName, "")]
		if template == nil {
			continue
		}
		for _, request := range gang.CountedRequests(template) {
			if request.Capacity == nil {
				name := gang.ResourceOfClass(request.DeviceClassName)
				sum := devices[name]
				sum.Add(*resource.NewQuantity(min(request.Count, resourcev1.AllocationResultsMaxSize+1), resource.DecimalSI))
				devices[name] = sum
			}
		}
	}
	return devices
}

// Pods yields n of the pods, with the lowest ranks that none of the present members has. They share all that they have in common with Pod.
// With each comes whether it still has the shape of that.
func (c *Coming) Pods(n int, present []*corev1.Pod) iter.Seq2[*corev1.Pod, bool] {
	return func(yield func(*corev1.Pod, bool) bool) {
		_, ranked := c.numbering.PositionOf(c.Pod)
		taken := sets.New[int]()
		for _, member := range present {
			if position, found := c.numbering.PositionOf(member); ranked && found {
				taken.Insert(position)
			}
		}
		position := 0
		for range n {
			for taken.Has(position) {
				position++
			}
			if !yield(c.podAt(position, ranked)) {
				return
			}
			position++
		}
	}
}

func (c *Coming) podAt(position int, ranked bool) (_ *corev1.Pod, sameShape bool) {
	pod := new(*c.Pod)
	pod.UID = types.UID(fmt.Sprint(c.Pod.UID, "-", position))
	if ranked {
		pod.Labels = maps.Clone(pod.Labels)
		c.numbering.Assign(pod, position)
	}
	c.nameClaims(pod)
	selectsOthers := ranked && followLabels(pod, c.Pod.Labels)
	return pod, !selectsOthers
}

// nameClaims gives pod its own claims. Those from ResourceClaimTemplates have names that no real claim can have.
func (c *Coming) nameClaims(pod *corev1.Pod) {
	if len(c.OwnVolumes) > 0 {
		pod.Spec.Volumes = slices.Clone(pod.Spec.Volumes)
	}
	for i, v := range pod.Spec.Volumes {
		if _, own := c.OwnVolumes[v.Name]; own {
			pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: ownClaimName(v.Name, pod.Name)},
			}
		}
	}
	pod.Status.ResourceClaimStatuses = nil
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimTemplateName != nil {
			status := corev1.PodResourceClaimStatus{Name: claim.Name, ResourceClaimName: new(string(pod.UID) + "/" + claim.Name)}
			pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, status)
		}
	}
}
