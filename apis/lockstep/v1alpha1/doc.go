// Package v1alpha1 defines GangGroup, which makes one gang out of several PodGroups.
//
// +kubebuilder:object:generate=true
// +groupName=lockstep-scheduler.io
// +groupGoName=Lockstep
package v1alpha1
