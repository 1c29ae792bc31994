package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// Player makes a history's requests. It repeats those that fail, because the API server is restarted at times.
type Player struct {
	*History

	Cluster *testcluster.Cluster
}

// SetUp creates the pool, the namespaces and the Teams.
func (p Player) SetUp(ctx context.Context) error {
	objects := p.Pool.objects()
	for _, tenant := range p.Tenants {
		if err := p.Cluster.CreateNamespace(ctx, tenant.Namespace); err != nil {
			return err
		}
		objects = append(objects, render("tenant", tenant.Namespace, tenant)...)
	}
	for _, team := range p.Teams {
		objects = append(objects, team.object())
	}
	return p.create(ctx, objects...)
}

// AwaitTeams returns once the scheduler has written the status of the first Teams.
func (p Player) AwaitTeams(ctx context.Context) error {
	return each(ctx, p.Teams, func(team *Team) error {
		object := &lockstepv1alpha1.Team{}
		if err := p.Cluster.Get(ctx, client.ObjectKey{Name: team.Name}, object); err != nil {
			return err
		}
		if object.Status.ObservedGeneration != object.Generation {
			return fmt.Errorf("the scheduler has not written the status of Team %s", team.Name)
		}
		return nil
	})
}

// TearDown deletes the pool, the groups, the Teams and the reservations. The namespaces stay, since deleting one costs the API server more than its history.
func (p Player) TearDown(ctx context.Context) error {
	objects := p.Pool.objects()
	for _, w := range p.Workloads {
		objects = append(objects, w.render("groups")...)
	}
	for _, team := range p.Teams {
		objects = append(objects, team.object())
	}
	for _, step := range p.Steps {
		if step.Action == ApplyTeam {
			objects = append(objects, step.Team.object())
		}
		if step.Action == ApplyReservation {
			objects = append(objects, step.Reservation.object())
		}
	}
	return p.delete(ctx, objects...)
}

// Play takes each step at its time after start.
func (p Player) Play(ctx context.Context, start time.Time) error {
	for _, step := range p.Steps {
		if !testcluster.Sleep(ctx, time.Until(start.Add(step.At))) {
			return ctx.Err()
		}
		if err := p.take(ctx, step, start); err != nil {
			return fmt.Errorf("%s: %s: %w", p.Name, step, err)
		}
	}
	return nil
}

func (p Player) take(ctx context.Context, step Step, start time.Time) error {
	if step.Reservation != nil {
		return p.actOnReservation(ctx, step, start)
	}
	if step.Team != nil {
		return p.actOnTeam(ctx, step)
	}
	w := step.Workload
	if w == nil {
		return each(ctx, step.Nodes, func(node string) error { return p.actOnNode(ctx, step.Action, node) })
	}
	first := w.controllers()[0]
	switch step.Action {
	case Submit:
		return p.create(ctx, append(append(w.render("groups"), w.render("claims")...), first)...)
	case SubmitRest:
		return p.create(ctx, w.controllers()[1])
	case Scale:
		return p.scale(ctx, w, step.Number)
	case Update:
		return p.patch(ctx, first, `{"spec": {"template": {"metadata": {"annotations": {"example.com/version": %q}}}}}`, step.At.String())
	case Suspend, Resume:
		return p.patch(ctx, first, `{"spec": {"suspend": %t}}`, step.Action == Suspend)
	case Delete:
		return p.delete(ctx, first)
	case RecreateGroups:
		return errors.Join(p.delete(ctx, w.render("groups")...), p.create(ctx, w.render("groups")...))
	case Promote:
		return testcluster.Eventually(ctx, func() error { return p.promoteGroup(ctx, w) })
	default:
		return p.actOnPod(ctx, step)
	}
}

func (p Player) scale(ctx context.Context, w *Workload, size int) error {
	switch w.Kind {
	case Job:
		return p.patch(ctx, w.controllers()[0], `{"spec": {"parallelism": %d}}`, size)
	case Elastic:
		return p.patch(ctx, w.render("groups")[0], `{"spec": {"minMember": %d}}`, min(size, w.Pods))
	default:
		return p.patch(ctx, w.controllers()[0], `{"spec": {"replicas": %d}}`, size)
	}
}

func (p Player) actOnTeam(ctx context.Context, step Step) error {
	if step.Action == DeleteTeam {
		return p.delete(ctx, step.Team.object())
	}
	// What came from YAML can be written as JSON.
	whole, _ := json.Marshal(step.Team.object())
	return errors.Join(p.create(ctx, step.Team.object()), p.patch(ctx, step.Team.object(), "%s", whole))
}

func (p Player) actOnReservation(ctx context.Context, step Step, start time.Time) error {
	if step.Action == DeleteReservation {
		return p.delete(ctx, step.Reservation.object())
	}
	return testcluster.Eventually(ctx, func() error {
		object := step.Reservation.object()
		_, err := controllerutil.CreateOrUpdate(ctx, p.Cluster, object, func() error {
			object.Spec = step.Reservation.spec(start)
			return nil
		})
		return err
	})
}

// promoteGroup promotes one of a workload's PodGroups, and does nothing if it has none.
func (p Player) promoteGroup(ctx context.Context, w *Workload) error {
	var groups schedulingv1alpha1.PodGroupList
	err := p.Cluster.List(ctx, &groups, client.InNamespace(w.Tenant.Namespace))
	i := slices.IndexFunc(groups.Items, func(group schedulingv1alpha1.PodGroup) bool { return strings.HasPrefix(group.Name, w.Name) })
	if i < 0 {
		return err
	}
	patch := fmt.Appendf(nil, `{"status": {"promotedAt": %q}}`, time.Now().Format(time.RFC3339))
	return p.Cluster.Status().Patch(ctx, &groups.Items[i], client.RawPatch(types.MergePatchType, patch))
}

// actOnPod does nothing if no pod of the workload runs.
func (p Player) actOnPod(ctx context.Context, step Step) error {
	var pods corev1.PodList
	err := testcluster.Eventually(ctx, func() error {
		return p.Cluster.List(ctx, &pods, client.InNamespace(step.Workload.Tenant.Namespace),
			client.MatchingLabels{"example.com/workload": step.Workload.Name}, client.MatchingFields{"status.phase": "Running"})
	})
	if len(pods.Items) == 0 {
		return err
	}
	pod := &pods.Items[step.Number%len(pods.Items)]
	if step.Action == DeletePod {
		return p.delete(ctx, pod)
	}
	return p.patch(ctx, pod, `{"metadata": {"annotations": {%q: "1"}}}`, kubelet.Crash)
}

// Remove deletes a workload, and leaves its pods to the garbage collector.
func (p Player) Remove(ctx context.Context, name string) error {
	return p.delete(ctx, p.Workload(name).controllers()...)
}

// Nudge has the controllers of workloads under a quota look at them again. One whose pods were refused backs off for minutes.
func (p Player) Nudge(ctx context.Context) error {
	var objects []client.Object
	for _, w := range p.Workloads {
		if w.Tenant.Quota > 0 && w.Kind != Pod {
			objects = append(objects, w.controllers()...)
		}
	}
	return each(ctx, objects, func(object client.Object) error {
		return p.patch(ctx, object, `{"metadata": {"annotations": {"example.com/nudged": %q}}}`, time.Now().String())
	})
}

func (p Player) create(ctx context.Context, objects ...client.Object) error {
	return each(ctx, objects, func(object client.Object) error {
		err := client.IgnoreAlreadyExists(p.Cluster.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict)))
		// A user whose bare pod is refused by a quota gives up.
		if object.GetObjectKind().GroupVersionKind().Kind == string(Pod) && apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
}

func (p Player) delete(ctx context.Context, objects ...client.Object) error {
	return each(ctx, objects, func(object client.Object) error {
		return client.IgnoreNotFound(p.Cluster.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
}

func (p Player) patch(ctx context.Context, object client.Object, format string, args ...any) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	return testcluster.Eventually(ctx, func() error { return client.IgnoreNotFound(p.Cluster.Patch(ctx, object, patch)) })
}

// each repeats the request for each object until it succeeds.
func each[T any](ctx context.Context, objects []T, request func(T) error) error {
	for _, object := range objects {
		if err := testcluster.Eventually(ctx, func() error { return request(object) }); err != nil {
			return err
		}
	}
	return nil
}

// actOnNode may be repeated. It also does the work of the node lifecycle controller, which would need heartbeats from every node.
func (p Player) actOnNode(ctx context.Context, action Action, name string) error {
	node := &corev1.Node{}
	if err := p.Cluster.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return err
	}
	kubelets := p.Cluster.Kubelets
	gpus := node.Status.Capacity[testcluster.GPU]
	switch action {
	case Cordon, Uncordon, Drain:
		node.Spec.Unschedulable = action != Uncordon
	case ShutDown:
		kubelets.ShutDown(name)
		return p.setTrouble(ctx, node, corev1.ConditionFalse, corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule)
	case CutOff:
		kubelets.Kill(name)
		return p.setTrouble(ctx, node, corev1.ConditionUnknown, corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	case Restore:
		kubelets.Start(name)
		return p.setTrouble(ctx, node, corev1.ConditionTrue, "")
	case Reregister:
		node.ResourceVersion = ""
		return errors.Join(p.delete(ctx, node), p.create(ctx, node))
	case BreakDevices:
		// A DRA node has no GPUs of a device plugin.
		kubelets.SetHealthyDevices(name, max(gpus.Value()-1, 0))
	case MendDevices:
		kubelets.SetHealthyDevices(name, gpus.Value())
	case RemoveImage:
		kubelets.RemoveImage(name, "trainer:1")
	default:
		kubelets.AddImage(name, "trainer:1")
	}
	if err := p.Cluster.Update(ctx, node); err != nil || action != Drain {
		return err
	}

	var pods corev1.PodList
	err := p.Cluster.List(ctx, &pods, client.MatchingFields{"spec.nodeName": name})
	for _, pod := range pods.Items {
		err = errors.Join(err, client.IgnoreNotFound(p.Cluster.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{})))
	}
	return err
}

// setTrouble replaces the condition and the taints that say what is wrong with a node.
func (p Player) setTrouble(ctx context.Context, node *corev1.Node, ready corev1.ConditionStatus, key string, effects ...corev1.TaintEffect) error {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	if err := p.Cluster.Status().Update(ctx, node); err != nil {
		return err
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key != sandbox })
	for _, effect := range effects {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: effect})
	}
	return p.Cluster.Update(ctx, node)
}
