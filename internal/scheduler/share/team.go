package share

import (
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// unlimited is the Max of an entry that has none.
const unlimited = math.MaxInt64 / 2

// Team is what an administrator has said about a team. It never changes.
type Team struct {
	Name       string
	Created    time.Time
	Namespaces []string
	Entries    Entries
	// ReclaimAfter is negative for a team that never reclaims.
	ReclaimAfter time.Duration
	Limits       runlimit.Team
}

// Entry is a team's guarantee and ceiling for one resource on some nodes.
type Entry struct {
	Resource        corev1.ResourceName
	NodeSelector    map[string]string
	Guaranteed, Max int64
}

// TeamOf reads a Team object. It returns nil for nil.
func TeamOf(object *lockstepv1alpha1.Team) *Team {
	if object == nil {
		return nil
	}
	t := &Team{
		Name:         object.Name,
		Created:      object.CreationTimestamp.Time,
		Namespaces:   object.Spec.Namespaces,
		ReclaimAfter: time.Duration(ptr.Deref(object.Spec.ReclaimAfterSeconds, lockstepv1alpha1.DefaultReclaimAfterSeconds)) * time.Second,
	}
	if object.Spec.DefaultRunSeconds != nil || object.Spec.MaxRunSeconds != nil {
		t.Limits = runlimit.Team{
			Name:    object.Name,
			Default: time.Duration(ptr.Deref(object.Spec.DefaultRunSeconds, 0)) * time.Second,
			Max:     time.Duration(ptr.Deref(object.Spec.MaxRunSeconds, 0)) * time.Second,
		}
	}
	for _, devices := range object.Spec.Devices[:min(len(object.Spec.Devices), maxEntries)] {
		entry := Entry{
			Resource:     corev1.ResourceName(devices.Resource),
			NodeSelector: devices.NodeSelector,
			Guaranteed:   int64(devices.Guaranteed),
			Max:          unlimited,
		}
		if devices.Max != nil {
			entry.Max = int64(*devices.Max)
		}
		t.Entries = append(t.Entries, entry)
	}
	return t
}

func (e *Entry) hasMax() bool { return e.Max != unlimited }

func (e *Entry) selects(node map[string]string) bool {
	for key, value := range e.NodeSelector {
		if actual, found := node[key]; !found || actual != value {
			return false
		}
	}
	return true
}

// className returns the DeviceClass that a resource names, if it names one.
func className(resource corev1.ResourceName) (string, bool) {
	name := gang.DeviceKind(resource)
	return name, !strings.Contains(name, "/")
}

// displayName is a resource as messages name it.
func displayName(resource corev1.ResourceName) string {
	name, _ := className(resource)
	return name
}

// Entries are those of one team, in the order of its spec.
type Entries []Entry

// noEntry is the index for devices that no entry is about.
const noEntry = -1

// on returns the index of the entry for which a resource counts on a node with the given labels, or noEntry.
func (es Entries) on(resource corev1.ResourceName, node map[string]string) int {
	for i := range es {
		if es[i].Resource == resource && es[i].selects(node) {
			return i
		}
	}
	return noEntry
}

// about returns the entries of a resource.
func (es Entries) about(resource corev1.ResourceName) (found EntrySet) {
	for i := range es {
		if es[i].Resource == resource {
			found = found.with(i)
		}
	}
	return found
}

// withClassesResolved returns a copy in which each class has the name that its devices are counted under.
func (es Entries) withClassesResolved(resourceOf func(class string) corev1.ResourceName) Entries {
	resolved := slices.Clone(es)
	for i := range resolved {
		if class, isClass := className(resolved[i].Resource); isClass {
			resolved[i].Resource = resourceOf(class)
		}
	}
	return resolved
}

// maxEntries is the most that an [EntrySet] can hold. The CRD allows fewer.
const maxEntries = 64

// EntrySet is some of a team's entries, with a bit for each index.
type EntrySet uint64

func (s EntrySet) with(entry int) EntrySet { return s | 1<<entry }

func (s EntrySet) has(entry int) bool { return entry != noEntry && s&(1<<entry) != 0 }

// all yields the indexes in order.
func (s EntrySet) all(yield func(int) bool) {
	for ; s != 0; s &= s - 1 {
		if !yield(bits.TrailingZeros64(uint64(s))) {
			return
		}
	}
}

// first returns the first index that matches, or noEntry.
func (s EntrySet) first(match func(entry int) bool) int {
	for entry := range s.all {
		if match(entry) {
			return entry
		}
	}
	return noEntry
}

// where returns those that match.
func (s EntrySet) where(match func(entry int) bool) (found EntrySet) {
	for entry := range s.all {
		if match(entry) {
			found = found.with(entry)
		}
	}
	return found
}
