package dra

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Templates makes up the claims that a placeholder's pod will get from ResourceClaimTemplates. It is safe for concurrent use.
type Templates struct {
	lister resourcelisters.ResourceClaimTemplateLister
}

// ClaimsOf returns the made-up claims of a placeholder, and none for any other pod. It fails if a template does not exist.
func (t Templates) ClaimsOf(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim, _ error) {
	if !gang.IsPlaceholder(pod) {
		return nil, nil
	}
	for _, ref := range pod.Spec.ResourceClaims {
		name, fromTemplate, err := resourceclaim.Name(pod, &ref)
		if err != nil {
			return nil, err
		}
		if !fromTemplate {
			continue
		}
		template, err := t.lister.ResourceClaimTemplates(pod.Namespace).Get(*ref.ResourceClaimTemplateName)
		if err != nil {
			// A lister's only error is NotFound.
			return nil, fmt.Errorf("ResourceClaimTemplate %s does not exist", *ref.ResourceClaimTemplateName)
		}
		claims = append(claims, &resourcev1.ResourceClaim{Spec: template.Spec.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace:       pod.Namespace,
			Name:            *name,
			UID:             types.UID(*name),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		}})
	}
	return claims, nil
}

// WithoutMadeUpClaims returns pod with only those claims that the API server can have.
func WithoutMadeUpClaims(pod *corev1.Pod) *corev1.Pod {
	if len(pod.Spec.ResourceClaims) == 0 || !gang.IsPlaceholder(pod) {
		return pod
	}
	without := *pod
	without.Spec.ResourceClaims = slices.DeleteFunc(slices.Clone(pod.Spec.ResourceClaims), func(ref corev1.PodResourceClaim) bool {
		return ref.ResourceClaimName == nil
	})
	return &without
}

// CountedPlaceholder is [Users.Counted] for a placeholder. A claim that it names is shared, and so is not counted.
func (d *Devices) CountedPlaceholder(pod *corev1.Pod) *corev1.Pod {
	if !d.Enabled() || !usesClaims(pod) {
		return pod
	}
	pod = Uncounted(pod)
	total := counts{}
	// The plugin refuses a placeholder whose template is missing, and names that.
	claims, _ := d.Templates.ClaimsOf(pod)
	for _, claim := range claims {
		d.Supply.countClaim(total, claim)
	}
	d.Supply.countByClass(total, pod)
	return withCounts(pod, total)
}
