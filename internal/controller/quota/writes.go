package quota

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// The reasons of the Events on Jobs.
const (
	ReasonSuspended = "SuspendedForQuota"
	ReasonResumed   = "ResumedForQuota"
	ReasonOverruled = "SuspensionOverruled"
	ReasonTurn      = "QuotaFreed"
)

// promptAnnotation is set and at once removed again.
const promptAnnotation = "lockstep-scheduler.io/quota-freed"

// jobWriter makes every change to a Job, and says why.
type jobWriter struct{ kube kubernetes.Interface }

// jobPatch is a merge patch. A nil label or annotation is removed.
type jobPatch struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Suspend *bool `json:"suspend,omitempty"`
	} `json:"spec,omitzero"`
}

// carryOut brings the Jobs of a namespace in line with the waits.
func (w jobWriter) carryOut(ctx context.Context, jobs []*job, waits []wait) (err error) {
	waiting := map[*job]bool{}
	for _, wait := range waits {
		for _, j := range wait.gang.jobs {
			waiting[j] = true
			if j.control == available {
				err = errors.Join(err, w.suspend(ctx, j, wait))
			}
		}
	}
	for _, j := range jobs {
		switch {
		case j.control == contested:
			err = errors.Join(err, w.mark(ctx, j, new(Overruled), nil, nil, gang.Diagnosis{Reason: ReasonOverruled, Message: fmt.Sprintf(
				"Someone else has taken over spec.suspend, so Lockstep neither suspends nor resumes this Job while it has the label %s=%s", Label, Overruled)}))
		case j.control == taken && !waiting[j]:
			err = errors.Join(err, w.mark(ctx, j, nil, nil, new(false), gang.Diagnosis{Reason: ReasonResumed,
				Message: "Resumed, since no other Job needs this one to wait for its part of a ResourceQuota any more"}))
		}
	}
	return err
}

func (w jobWriter) suspend(ctx context.Context, j *job, wait wait) error {
	first := wait.behind.short[0]
	cause := fmt.Sprintf("Suspended until Job %s has all its pods: ResourceQuota %s has too little %s for both, and each would wait for the other's part",
		first.meta.Name, wait.limit.Quota, wait.limit.Resource)
	err := w.mark(ctx, j, new(Suspended), &cause, new(true), gang.Diagnosis{Reason: ReasonSuspended, Message: cause})
	if err == nil && wait.gang.pods > 0 {
		w.record(ctx, first, gang.Diagnosis{Reason: ReasonTurn, Message: fmt.Sprintf(
			"Job %s is suspended until this one has all its pods, and gives up its part of ResourceQuota %s", j.meta.Name, wait.limit.Quota)})
	}
	return err
}

// mark fails if the Job has changed since the decision: it may have all its pods now, or have been suspended by its user.
func (w jobWriter) mark(ctx context.Context, j *job, label, cause *string, suspend *bool, event gang.Diagnosis) error {
	var patch jobPatch
	patch.Metadata.ResourceVersion = j.meta.ResourceVersion
	patch.Metadata.Labels = map[string]*string{Label: label}
	patch.Metadata.Annotations = map[string]*string{CauseAnnotation: cause}
	patch.Spec.Suspend = suspend
	if err := w.patch(ctx, j, patch); err != nil {
		return err
	}
	w.record(ctx, j, event)
	return nil
}

// prompt makes the Job controller look at a gang's Jobs. It does not watch quotas, and waits for up to a minute after a refusal,
// but any change to a Job ends that wait.
func (w jobWriter) prompt(ctx context.Context, c *contender) (err error) {
	for _, j := range c.short {
		for _, value := range []*string{new("true"), nil} {
			var patch jobPatch
			patch.Metadata.Annotations = map[string]*string{promptAnnotation: value}
			err = errors.Join(err, client.IgnoreNotFound(w.patch(ctx, j, patch)))
		}
	}
	return err
}

func (w jobWriter) patch(ctx context.Context, j *job, patch jobPatch) error {
	patch.Metadata.UID = j.meta.UID
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = w.kube.BatchV1().Jobs(j.meta.Namespace).Patch(ctx, j.meta.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("patch Job %s: %w", j.meta.Name, err)
	}
	return nil
}

func (w jobWriter) record(ctx context.Context, j *job, what gang.Diagnosis) {
	logger := klog.FromContext(ctx).WithValues("job", klog.KObj(&j.meta), "reason", what.Reason)
	logger.V(2).Info(what.Message)
	_, err := w.kube.EventsV1().Events(j.meta.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: recordutil.GenerateEventName(j.meta.Name, time.Now().UnixNano())}, EventTime: metav1.NowMicro(),
		ReportingController: source.Manager, ReportingInstance: source.Manager,
		Regarding: corev1.ObjectReference{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job", Namespace: j.meta.Namespace, Name: j.meta.Name, UID: j.meta.UID},
		Type:      corev1.EventTypeNormal, Action: "Scheduling", Reason: what.Reason, Note: gang.Truncate(what.Message),
	}, metav1.CreateOptions{})
	if err != nil {
		logger.Error(err, "Could not record an Event")
	}
}
