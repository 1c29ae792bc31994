// Package workload knows how Kubernetes and each operator make pods: which workload and role a pod belongs to,
// which gangs a workload needs, and what carries it through an eviction. Each kind is one file that reads only the fields
// that it needs, so no operator is imported.
//
// It has no client, goroutine or clock.
package workload

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Kind is one kind of workload.
type Kind interface {
	// API says where the kind is served.
	API() API
	// identify reports whether a workload of this kind has made pod, and if so which. It need not set the identity's Kind.
	identify(pod *corev1.Pod) (Identity, bool)
	// read fills in what is particular to the kind.
	read(object *unstructured.Unstructured, w *Workload) error
}

// API says where a kind is served, and what its pods know about it.
type API struct {
	Kind     string
	Resource schema.GroupVersionResource
	// Selector, unless empty, is a label selector that every object of interest matches.
	Selector string
	// PodsKnowUID is set if every pod carries its workload's UID, which is then part of the names of the groups.
	PodsKnowUID bool
	// versioned is set if another version of the kind is another operator's, and so another kind to Lockstep.
	versioned bool
	// unknown is set for a kind that Lockstep does not read.
	unknown bool
}

// Name tells the kind from all others. It is part of the names of the groups, and empty for an unknown kind.
func (a API) Name() string {
	switch {
	case a.unknown:
		return ""
	case a.versioned:
		return a.Resource.Version + " " + a.Kind
	}
	return a.Kind
}

func (a API) onlyThisVersion() API {
	a.versioned = true
	return a
}

func served(kind, group, version, resource string) API {
	return API{Kind: kind, Resource: schema.GroupVersionResource{Group: group, Version: version, Resource: resource}}
}

func (a API) withUID() API {
	a.PodsKnowUID = true
	return a
}

// isKindOf also compares the API group, since other groups have kinds of the same names.
func (a API) isKindOf(owner *metav1.OwnerReference) bool {
	group, version, _ := strings.Cut(owner.APIVersion, "/")
	versionMatches := !a.versioned || version == a.Resource.Version
	return owner.Kind == a.Kind && group == a.Resource.Group && versionMatches
}

// KindNameOf returns the [API.Name] of an owner's kind, or "" if that is not known.
func KindNameOf(owner *metav1.OwnerReference) string {
	for _, kind := range kinds {
		if api := kind.API(); api.isKindOf(owner) {
			return api.Name()
		}
	}
	return ""
}

// kinds has an operator's kind before the built-in one through which it makes its pods, and one version of a kind before all its others.
var kinds = []Kind{
	nativePodGroup{}, jobSet{}, leaderWorkerSet{}, rayCluster{}, sparkApplication{},
	mpiJobV1, mpiJob{}, pyTorchJob, tfJob, xgBoostJob, jaxJob, paddleJob,
	job{}, statefulSet{}, deployment{}, cronJob{}, trainJob{}, rayJob{},
}

// Kinds returns every kind.
func Kinds() []Kind { return slices.Clone(kinds) }

// parentKinds are the kinds that users write and that make their pods through another workload.
var parentKinds = []string{CronJobKind, RayJobKind, "TrainJob"}

// Workload is as much of a workload as its gangs depend on. It never changes.
type Workload struct {
	// Meta has only what identifies the object and its version, and when it was created.
	Meta metav1.ObjectMeta
	// Parent, unless nil, is the object that the user has written, and that has made this one.
	Parent *metav1.OwnerReference
	// Heir, unless nil, is a parent that deletes this workload when it stops or starts again, and then keeps its groups.
	Heir *metav1.OwnerReference
	// Component, unless empty, tells this workload from the main one of the same parent.
	Component string
	// Lineage, unless empty, is shared with the workloads that the same parent makes to take this one's place.
	Lineage string
	// Stop is set if the workload is suspended, is scaled to 0 or has ended. Its groups then only keep their runs.
	Stop *schedulingv1alpha1.Stop
	// Interim is set for an heir. It is the stop of the groups that it inherits while it goes on.
	Interim *schedulingv1alpha1.Stop
	// Deleted is set if the workload is being deleted. It then has no groups.
	Deleted bool
	Roles   []Role
	// Replicas, for a kind that has a gang for each replica, is how many are wanted.
	Replicas int
	// Domain, unless empty, is a node label of which each gang needs one value.
	Domain string
	// Segments, unless nil, cut each gang by rank.
	Segments *schedulingv1alpha1.Segments
	// DeadlineSeconds, unless 0, is the workload's own activeDeadlineSeconds. Unlike a pod's, that runs while the pods wait.
	DeadlineSeconds int64
	// EndsAt, unless nil, is when that deadline ends it.
	EndsAt *metav1.Time
	// Restarts is how often a JobSet has restarted, which is the revision of the pods that it makes now.
	Restarts int
	// Completion is set for a JobSet's Job that has completed pods which no others follow.
	Completion *Completion
	// Rollout is set for a workload that replaces its pods a few at a time.
	Rollout *Rollout
	// Problems are what the user should be told, each with its remedy.
	Problems []Problem
	// Native is set for a PodGroup of scheduling.k8s.io.
	Native *Native
	// Interruption is set while the workload is suspended for an eviction.
	Interruption *Interruption
	// Pair is set if the workload is one gang with another.
	Pair *Pair
	// MinMembers is not read from the workload. It has the GangTemplates that replace the sizes of roles.
	MinMembers MinMembers

	// templates are set only while the workload is read.
	templates []*podTemplate
}

// GetObjectMeta lets an informer read the workload's key and version.
func (w *Workload) GetObjectMeta() metav1.Object { return &w.Meta }

// Role is the pods of a workload that have a minimum of their own, and so a PodGroup.
type Role struct {
	Name string
	// Gang is the same for the roles that start together.
	Gang string
	// Size is the minimum. A role of size 0 has no PodGroup.
	Size int32
	// Spare is how many pods the workload makes on top of Size.
	Spare int32
	// Template is the GangTemplate that the role's pod template names. It is empty if that lacks the label.
	Template string
	// Later is set if some of the role's pods are made only once other members have started.
	Later LaterPods
	// FirstRank is the rank of its first pod.
	FirstRank int32
	// Step, unless 0, is how many pods are of use only together.
	Step int32
	// Domain is as for the workload.
	Domain string
	// Elastic is set if pods come and go as they are needed, so that one which goes is not missed.
	Elastic bool
	// Exact is set if the workload runs no more pods than Size, unless that is about to be raised.
	Exact bool
	// Left, unless nil, is how many more pods have to succeed. The last of them may be fewer than Size.
	Left *int32
	// End is not read from the workload. It says how those pods have ended that have been taken out of Size.
	End *schedulingv1alpha1.Stop
}

// Problem is the reason and the message of a warning.
type Problem struct {
	Reason, Message string
}

// The reasons of problems.
const (
	// ReasonNotAGang is for pods that were meant to be a gang, and are scheduled one by one.
	ReasonNotAGang = "NotAGang"
	// ReasonGangCannotForm is for pods that will wait for ever.
	ReasonGangCannotForm = "GangCannotForm"
	// ReasonNotHonoured is for a setting that Lockstep does not follow.
	ReasonNotHonoured = "NotHonoured"
	// ReasonDeadlineRuns is for a workload whose own deadline can end it while it waits.
	ReasonDeadlineRuns = "DeadlineRuns"
)

func (w *Workload) warn(reason, message string) {
	if problem := (Problem{reason, message}); !slices.Contains(w.Problems, problem) {
		w.Problems = append(w.Problems, problem)
	}
}

// Read sums up an object of the given kind. schedulerNames are those of Lockstep's profiles.
func Read(kind Kind, object *unstructured.Unstructured, schedulerNames []string) *Workload {
	w := &Workload{Meta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		CreationTimestamp: object.GetCreationTimestamp(),
	}}
	if owner := metav1.GetControllerOf(object); owner != nil && slices.Contains(parentKinds, owner.Kind) {
		w.Parent = owner
	}
	if err := kind.read(object, w); err != nil {
		w.Roles = nil
		w.warn(ReasonGangCannotForm, fmt.Sprintf("Lockstep cannot read this %s: %v", kind.API().Kind, err))
	}
	switch kind.(type) {
	case job:
		w.readJobScheduling(object)
	case deployment:
		w.readInferenceService(object)
	}
	w.checkMarks(kind.API().Kind, object.GetLabels(), schedulerNames)
	w.templates = nil
	w.EndsAt = endOfDeadline(object, w.DeadlineSeconds)
	w.Deleted = object.GetDeletionTimestamp() != nil
	switch {
	case w.Deleted, w.Stop != nil:
		w.Roles = nil
		w.Problems = nil
	case w.wantsNoPod(kind):
		w.Stop = scaledToZero()
	}
	return w
}

// wantsNoPod is false of a workload without roles, which makes its pods through another or could not be read.
func (w *Workload) wantsNoPod(kind Kind) bool {
	if len(w.Roles) == 0 {
		return false
	}
	if _, hasReplicas := kind.(leaderWorkerSet); hasReplicas {
		return w.Replicas == 0
	}
	return !slices.ContainsFunc(w.Roles, func(role Role) bool { return role.Size > 0 })
}

// decode reads the fields that T has.
func decode[T any](object *unstructured.Unstructured) (fields T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields)
	return fields, err
}

// times multiplies two counts. The product stays within what a minMember can be.
func times(a, b int32) int32 {
	return int32(min(max(int64(a), 0)*max(int64(b), 0), math.MaxInt32))
}
