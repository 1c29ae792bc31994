package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the API group and version of GangGroup, GangTemplate, Team, NodeReservation and Overview.
var SchemeGroupVersion = schema.GroupVersion{Group: "lockstep-scheduler.io", Version: "v1alpha1"}

// Resource qualifies a resource name with this package's API group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers the kinds and their lists.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&GangGroup{}, &GangGroupList{}, &GangTemplate{}, &GangTemplateList{}, &Team{}, &TeamList{},
		&NodeReservation{}, &NodeReservationList{}, &Overview{}, &OverviewList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
