// Package v1alpha1 defines PodGroup. It is a superset of the PodGroup of sigs.k8s.io/scheduler-plugins,
// in the same API group, because that is the object that job operators already create.
//
// +kubebuilder:object:generate=true
// +groupName=scheduling.x-k8s.io
package v1alpha1
