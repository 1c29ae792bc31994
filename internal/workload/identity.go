package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

// Identity is a pod's place in its workload. It follows from the pod alone, so that the scheduler and the controller agree.
type Identity struct {
	// Kind is an [API.Name]. It is empty if no known kind has made the pod. Name and UID are then those of its controller, or its own.
	Kind, Name string
	// UID is the workload's, if the kind's pods know it.
	UID types.UID
	// Replica is the index of the pod's gang, for a kind that has one for each replica.
	Replica string
	Role    string

	// Revision tells apart the pods of one gang that must never count together: before and after a restart or an update.
	Revision string
	// Size, unless 0, is how many pods the replica has in this revision.
	Size int32
}

// TemplateOf returns the GangTemplate that these pod labels name, or "" if they lack the label.
func TemplateOf(labels map[string]string) string {
	if name, labelled := labels[lockstepv1alpha1.GangLabel]; labelled {
		return cmp.Or(name, lockstepv1alpha1.AutoTemplate)
	}
	return ""
}

// AsksForGang reports whether pod wants a gang to be made from its workload.
func AsksForGang(pod *corev1.Pod) bool {
	inNativeGroup := pod.Spec.SchedulingGroup != nil && pod.Spec.SchedulingGroup.PodGroupName != nil
	return TemplateOf(pod.Labels) != "" || inNativeGroup
}

// Identify returns the identity of a pod that asks for a gang.
func Identify(pod *corev1.Pod) Identity {
	for _, kind := range kinds {
		if id, made := kind.identify(pod); made {
			id.Kind = kind.API().Name()
			return id
		}
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return Identity{Name: owner.Name, UID: owner.UID}
	}
	return Identity{Name: pod.Name, UID: pod.UID}
}

// controlledBy returns the identity of a pod whose controller is of the given kind.
func controlledBy(pod *corev1.Pod, api API) (Identity, bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || !api.isKindOf(owner) {
		return Identity{}, false
	}
	return Identity{Name: owner.Name, UID: owner.UID}, true
}

// PodGroupName returns the name of the PodGroup of the pods that have this identity.
func (id Identity) PodGroupName() string { return id.name(id.Role, "role "+id.Role) }

// GangGroupName returns the name of the GangGroup of the roles that have the given [Role.Gang].
func (id Identity) GangGroupName(gang string) string { return id.name("", "gang "+gang) }

// hashLength is in characters of five bits.
const hashLength = 10

var hashEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// name can be read up to its last dash, and is unique by what follows. It fits in a label, and is valid whatever it is made from.
// Pods of a running gang depend on it, so it must never change.
func (id Identity) name(suffix, distinction string) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{id.Kind, id.Name, string(id.UID), id.Replica, distinction}, "\x00")))
	tail := "-" + hashEncoding.EncodeToString(sum[:])[:hashLength]
	for _, part := range []string{suffix, id.Replica} {
		part = readable(part, 16)
		if part != "" {
			tail = "-" + part + tail
		}
	}
	return cmp.Or(readable(id.Name, validation.LabelValueMaxLength-len(tail)), "gang") + tail
}

// readable turns text into at most the given number of lower-case letters, digits and inner dashes.
func readable(text string, length int) string {
	text = strings.Map(func(r rune) rune {
		isLetter := 'a' <= r && r <= 'z'
		isDigit := '0' <= r && r <= '9'
		if isLetter || isDigit {
			return r
		}
		return '-'
	}, strings.ToLower(text))
	return strings.Trim(text[:min(len(text), length)], "-")
}
