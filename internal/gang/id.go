package gang

import (
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// ID identifies a gang or a plain pod.
//
// Tenants must not learn each other's names. So whatever is stored in a namespace, be it a status, a condition
// or an Event, speaks of an ID only through [ID.DescribeTo] and [ID.ReferenceIn].
type ID struct {
	Ref
	UID types.UID
}

// PodID identifies a pod that acts by itself.
func PodID(pod *corev1.Pod) ID { return ID{PodRef(pod), pod.UID} }

// IDOf reads a stored reference. That of another namespace's object has only the kind and the UID.
func IDOf(r schedulingv1alpha1.Reference) ID { return ID{Ref{r.Kind, r.Namespace, r.Name}, r.UID} }

// DescribeTo returns the words for id in a message that is stored in the given namespace.
func (id ID) DescribeTo(namespace string) string {
	if id.Namespace == namespace {
		return id.String()
	}
	return fmt.Sprintf("a %s of another namespace (UID %s)", id.Kind, id.UID)
}

// description matches the words of [ID.DescribeTo], within the lengths that a reference allows.
var description = regexp.MustCompile(`\b(Pod|PodGroup|GangGroup) (?:([a-z0-9-]{1,63})/([a-z0-9.-]{1,253})|of another namespace \(UID ([\w-]{1,64})\))`)

// FindID returns the first ID that a message has described to the given namespace. One of that namespace has no UID.
func FindID(message, namespace string) (ID, bool) {
	parts := description.FindStringSubmatch(message)
	switch {
	case parts == nil:
		return ID{}, false
	case parts[2] == namespace:
		return ID{Ref: Ref{parts[1], namespace, parts[3]}}, true
	}
	return ID{Ref: Ref{Kind: parts[1]}, UID: types.UID(parts[4])}, true
}

// ReferenceIn returns the reference to id that may be stored in the given namespace.
func (id ID) ReferenceIn(namespace string) schedulingv1alpha1.Reference {
	if id.Namespace == namespace {
		return schedulingv1alpha1.Reference{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, UID: id.UID}
	}
	return schedulingv1alpha1.Reference{Kind: id.Kind, UID: id.UID}
}
