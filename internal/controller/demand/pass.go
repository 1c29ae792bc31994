package demand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

const (
	// ReasonHidden is that of the Event of a gang whose placeholders autoscalers cannot see.
	ReasonHidden = "HiddenFromAutoscalers"
	// podsPerPass bounds the pods that one pass writes, so that tenants take turns.
	podsPerPass = 50
	// unschedulable is the patch that makes autoscalers act on a pod.
	unschedulable = `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable",` +
		`"message":"this pod never runs: it shows node autoscalers the room for a member of a gang that has yet to be created"}]}}`
)

// pass brings the demand pods of one tenant closer to what its gangs need.
type pass struct {
	*Keeper
	tenant tenant
	from   *corev1.PodTemplate
	now    time.Time

	written int
	// again, unless zero, is when the tenant needs another pass.
	again time.Time
}

// grant is the demand pods that one gang may have.
type grant struct {
	record
	batches []batch
}

func (p *pass) run(ctx context.Context, records []record) error {
	grants, err := p.grant(ctx, records)
	wanted := sets.New[string]()
	for _, g := range grants {
		for _, b := range g.batches {
			for i := range b.count {
				wanted.Insert(b.prefix + strconv.Itoa(i))
			}
		}
	}
	// The index exists.
	cached, _ := p.pods.GetIndexer().ByIndex(tenantLabel, string(p.tenant))
	existing := map[string]*corev1.Pod{}
	for _, obj := range cached {
		pod := obj.(*corev1.Pod)
		existing[pod.Name] = pod
		if !wanted.Has(pod.Name) && pod.DeletionTimestamp == nil && p.mayWrite() {
			err = errors.Join(err, client.IgnoreNotFound(p.config.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})))
		}
	}
	for _, g := range grants {
		if g.Stage != Undecided {
			err = errors.Join(err, p.supply(ctx, g, existing))
		}
	}
	return err
}

// grant shares out the tenant's allowance: first to the gangs that have started, then by priority, and then by age.
func (p *pass) grant(ctx context.Context, records []record) (grants []grant, err error) {
	for _, r := range records {
		if !r.Until.IsZero() && !p.now.Before(r.Until) {
			continue
		}
		p.again = gang.Earliest(p.again, r.Until)
		err = errors.Join(err, r.updateRequest(ctx, p.config.Kube))
		switch {
		case r.request == nil:
		case r.request.size() > MaxPerNamespace:
			err = errors.Join(err, p.warn(ctx, r, fmt.Sprintf("that takes %d demand pods, and a namespace may have %d", r.request.size(), MaxPerNamespace)))
		default:
			grants = append(grants, grant{record: r})
		}
	}
	if len(grants) == 0 {
		return nil, err
	}
	slices.SortFunc(grants, byClaim)
	// A cache's List does not fail.
	quotas, _ := p.quotas.ResourceQuotas(grants[0].Root.Namespace).List(labels.Everything())
	left := newAllowance(quotas)
	for i, g := range grants {
		if g.Stage == Started {
			grants[i].batches = left.takeSome(g.request)
		} else {
			grants[i].batches = left.takeAll(g.request)
		}
	}
	return grants, err
}

func byClaim(a, b grant) int {
	waits := func(g grant) int {
		if g.Stage == Started {
			return 0
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(waits(a), waits(b)),
		cmp.Compare(b.request.priority, a.request.priority),
		a.Root.Created.Compare(b.Root.Created),
		a.Root.Compare(b.Root.Ref),
	)
}

// mayWrite counts a pod that is about to be written, unless that has to wait for the next pass.
func (p *pass) mayWrite() bool {
	if p.written == podsPerPass {
		p.again = p.now
		return false
	}
	p.written++
	return true
}

// supply makes the demand pods that a gang lacks. A gang whose pod is refused stands back, and so delays no other.
func (p *pass) supply(ctx context.Context, g grant, existing map[string]*corev1.Pod) error {
	if p.now.Before(g.retryAt) {
		p.again = gang.Earliest(p.again, g.retryAt)
		return nil
	}
	for _, b := range g.batches {
		for i := range b.count {
			name := b.prefix + strconv.Itoa(i)
			pod := existing[name]
			if pod != nil && isUnschedulable(pod) {
				continue
			}
			if !p.mayWrite() {
				return nil
			}
			if err := p.write(ctx, &b.shape, name, pod != nil); err != nil {
				return errors.Join(fmt.Errorf("make a demand pod for %s: %w", g.Root.Ref, err), p.noteFailure(ctx, g.record, err))
			}
		}
	}
	return nil
}

func isUnschedulable(pod *corev1.Pod) bool {
	condition := gang.Condition(pod, corev1.PodScheduled, corev1.ConditionFalse)
	return condition != nil && condition.Reason == corev1.PodReasonUnschedulable
}

// write takes two requests, since the API server drops the status of a new pod.
func (p *pass) write(ctx context.Context, s *shape, name string, exists bool) error {
	pods := p.config.Kube.CoreV1().Pods(p.config.Namespace)
	if !exists {
		if _, err := pods.Create(ctx, s.pod(name, p.tenant, p.from), metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	_, err := pods.Patch(ctx, name, types.StrategicMergePatchType, []byte(unschedulable), metav1.PatchOptions{}, "status")
	return client.IgnoreNotFound(err)
}

// noteFailure leaves out the API server's words, which name objects of Lockstep's namespace.
func (p *pass) noteFailure(ctx context.Context, r record, failure error) error {
	if !apierrors.IsInvalid(failure) && !apierrors.IsForbidden(failure) && !apierrors.IsBadRequest(failure) {
		return nil
	}
	r.retryAt = p.now.Add(maxRetryDelay)
	return p.warn(ctx, r, fmt.Sprintf("the API server refuses their demand pods as %s; the log of lockstep-controller says why", apierrors.ReasonForError(failure)))
}

// warn records an Event on a group that awaits members. It is named by what it says, so that the next leader does not repeat it.
func (p *pass) warn(ctx context.Context, r record, cause string) error {
	if r.warning == cause {
		return nil
	}
	group := r.Groups[slices.IndexFunc(r.Groups, func(g Group) bool { return g.Expected > 0 })]
	_, err := p.config.Kube.EventsV1().Events(group.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "lockstep." + digest(string(group.UID)+cause)}, EventTime: metav1.NowMicro(),
		ReportingController: source.Manager, ReportingInstance: source.Manager,
		Regarding: corev1.ObjectReference{
			APIVersion: schedulingv1alpha1.SchemeGroupVersion.String(), Kind: group.Kind, Namespace: group.Namespace, Name: group.Name, UID: group.UID,
		},
		Type: corev1.EventTypeWarning, Action: "Scheduling", Reason: ReasonHidden,
		Note: "node autoscalers do not see the members that have yet to be created, because " + cause,
	}, metav1.CreateOptions{})
	if client.IgnoreAlreadyExists(err) != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("record an Event on %s: %w", group.Ref, err)
	}
	r.warning = cause
	return nil
}
