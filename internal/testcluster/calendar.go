package testcluster

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

// NodeReservation returns a maintenance of the nodes that have some labels.
func NodeReservation(name string, nodeLabels map[string]string, start, end time.Time) *lockstepv1alpha1.NodeReservation {
	selector := &lockstepv1alpha1.NodeSelector{MatchLabels: map[string]lockstepv1alpha1.NodeLabelValue{}}
	for key, value := range nodeLabels {
		selector.MatchLabels[key] = lockstepv1alpha1.NodeLabelValue(value)
	}
	return &lockstepv1alpha1.NodeReservation{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       lockstepv1alpha1.NodeReservationSpec{NodeSelector: selector, Start: metav1.NewTime(start), End: new(metav1.NewTime(end))},
	}
}
