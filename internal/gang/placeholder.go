package gang

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Placeholder is what a group says of its members that do not exist yet, together with the objects that will shape them.
type Placeholder struct {
	schedulingv1alpha1.Placeholder
	// ContainerDefaults are what the namespace's LimitRanges give a container that lacks them.
	ContainerDefaults corev1.ResourceRequirements
	// DefaultsSince is when those were last seen to change. A member that is older may have had others.
	DefaultsSince metav1.Time
	// ToleratesDevices is set if admission lets a pod tolerate the taints that are named after its extended resources.
	ToleratesDevices bool
	// RuntimeClass is nil if none is named, or if it does not exist.
	RuntimeClass *nodev1.RuntimeClass
	// ClaimTemplates has those of the named ResourceClaimTemplates that exist.
	ClaimTemplates map[string]*resourcev1.ResourceClaimSpec
}

// placeholderMark is in no UID that the API server gives out.
const placeholderMark = "/placeholder"

// PlaceholderUID returns what the UIDs of the pods begin with that are made up for a group's placeholders.
func PlaceholderUID(group types.UID) types.UID { return group + placeholderMark }

// IsPlaceholder reports whether pod is made up, and stands for a member that does not exist yet. Nor do its own claims.
func IsPlaceholder(pod *corev1.Pod) bool { return strings.Contains(string(pod.UID), placeholderMark) }
