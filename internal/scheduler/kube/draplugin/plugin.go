// Package draplugin takes the place of Kubernetes' DynamicResources plugin, so that it respects held devices and can run on a plan's picture.
package draplugin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubefeatures "k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

const (
	// Name is the plugin's. A configuration names Kubernetes' own, and [Install] changes that.
	Name = configv1.PluginName + names.DynamicResources
	// noFreeDevices is the one refusal of the stock plugin that a pod's leaving can change.
	noFreeDevices = "cannot allocate all claims"
	// tooFewDevices is what is said in its place.
	tooFewDevices = "node(s) had too few free devices that suit the pod's claims"
)

// devicePlugin runs in the place of Kubernetes' DynamicResources plugin, which knows of neither holds nor victims.
// It has two copies of that do the work: one for the cycles that bind, and one that reads a picture.
type devicePlugin struct {
	*dynamicresources.DynamicResources
	devices  *dra.Devices
	planning *dynamicresources.DynamicResources
	// planned is what the second copy reads.
	planned *deviceManager
}

// deviceManager is the scheduler's own, with other claims and slices.
type deviceManager struct {
	fwk.SharedDRAManager
	claims fwk.ResourceClaimTracker
	slices fwk.ResourceSliceLister
}

func (m *deviceManager) ResourceClaims() fwk.ResourceClaimTracker { return m.claims }
func (m *deviceManager) ResourceSlices() fwk.ResourceSliceLister  { return m.slices }

type deviceHandle struct {
	fwk.Handle
	manager   *deviceManager
	informers informers.SharedInformerFactory
}

func (h deviceHandle) SharedDRAManager() fwk.SharedDRAManager                 { return h.manager }
func (h deviceHandle) SharedInformerFactory() informers.SharedInformerFactory { return h.informers }

func (h deviceHandle) ClientSet() kubernetes.Interface {
	return dra.ForOldAllocations(h.Handle.ClientSet())
}

// Factory returns what makes the plugin for each profile.
func Factory(devices *dra.Devices) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
		manager := h.SharedDRAManager()
		features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
		devices.Connect(manager)
		live := &deviceManager{manager, devices.Live, manager.ResourceSlices()}
		binding, err := dynamicresources.New(ctx, args, deviceHandle{h, live, h.SharedInformerFactory()}, features)
		if err != nil {
			return nil, err
		}
		// Each copy adds the same index to the pod informer, and this one never reads it.
		unused := informers.NewSharedInformerFactory(h.ClientSet(), 0)
		planned := &deviceManager{SharedDRAManager: manager}
		planning, err := dynamicresources.New(ctx, args, deviceHandle{h, planned, unused}, features)
		if err != nil {
			return nil, err
		}
		return &devicePlugin{
			DynamicResources: binding.(*dynamicresources.DynamicResources),
			devices:          devices,
			planning:         planning.(*dynamicresources.DynamicResources),
			planned:          planned,
		}, nil
	}
}

func (*devicePlugin) Name() string { return Name }

// EventsToRegister adds the end of a hold. The stock hints are not shown a placeholder's made-up claims, which they would wait for.
func (p *devicePlugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events, err := p.DynamicResources.EventsToRegister(ctx)
	for i := range events {
		if hint := events[i].QueueingHintFn; hint != nil {
			events[i].QueueingHintFn = func(logger klog.Logger, pod *corev1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
				return hint(logger, dra.WithoutMadeUpClaims(pod), oldObj, newObj)
			}
		}
	}
	// Where devices take some of their node's CPUs and memory, any pod that leaves can help.
	left := fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, QueueingHintFn: hints.OnlyHolds}
	if utilfeature.DefaultFeatureGate.Enabled(kubefeatures.DRANodeAllocatableResources) {
		left = fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: hints.PodShrinks}}
	}
	return append(events, left), err
}

// PreEnqueue names the template of a claim that has not been made.
func (p *devicePlugin) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	for _, ref := range pod.Spec.ResourceClaims {
		if _, _, err := resourceclaim.Name(pod, &ref); err != nil && ref.ResourceClaimTemplateName != nil {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
				fmt.Sprintf("no ResourceClaim has been made from the ResourceClaimTemplate %s; check that it exists", *ref.ResourceClaimTemplateName))
		}
	}
	if _, err := p.devices.Templates.ClaimsOf(pod); err != nil {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
	}
	return p.DynamicResources.PreEnqueue(ctx, dra.WithoutMadeUpClaims(pod))
}

func (p *devicePlugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	// The cycle's state keeps a copy of all that the stock plugin is shown. For a whole gang that must not be the whole cluster each.
	if member, committed := cyclestate.Read[*Member](state, memberKey); committed {
		p.show(member.view)
		return p.planning.PreFilter(ctx, state, dra.Uncounted(pod), nodes)
	}
	plan, planned := cyclestate.Read[*Planned](state, plannedKey)
	if !planned {
		defer p.devices.Live.Begin(p.plainCycle(state, pod))()
		return p.DynamicResources.PreFilter(ctx, state, dra.Uncounted(pod), nodes)
	}
	if full := plan.picture.FullClaim(pod); full != "" {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
			fmt.Sprintf("ResourceClaim %s cannot be reserved for more than %d pods", full, resourcev1.ResourceClaimReservedForMaxSize))
	}
	scope := dra.AllNodes
	if plan.nodeByNode {
		scope = dra.NoNode
	}
	p.show(plan.picture.View(pod, scope))
	return p.planning.PreFilter(ctx, state, dra.Uncounted(pod), nodes)
}

func (p *devicePlugin) show(view *dra.View) {
	p.planned.claims = view
	p.planned.slices = view
}

// plainCycle works out which devices a plain pod has to leave alone.
func (p *devicePlugin) plainCycle(state fwk.CycleState, pod *corev1.Pod) dra.Cycle {
	if held, plain := cyclestate.Read[heldDevices](state, heldKey); plain && p.devices.UsedBy(pod) {
		return dra.Cycle{Held: held()}
	}
	return dra.Cycle{}
}

func (p *devicePlugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	pod = dra.Uncounted(pod)
	// PreFilter fixes which devices are in use, so it runs again. That is cheap for one node.
	if plan, planned := cyclestate.Read[*Planned](state, plannedKey); planned && plan.nodeByNode {
		state = plan.original
		p.show(plan.picture.View(pod, node.Node().Name))
		if _, status := p.planning.PreFilter(ctx, state, pod, nil); !status.IsSuccess() && !status.IsSkip() {
			return status
		}
	}
	status := p.DynamicResources.Filter(ctx, state, pod, uncountedNode{node})
	if status.IsRejected() && strings.Contains(status.Message(), noFreeDevices) {
		return fwk.NewStatus(fwk.Unschedulable, tooFewDevices)
	}
	return status
}

// uncountedNode hides the counts of devices, which the stock plugin would take for those of a device plugin and leave to the kubelet.
type uncountedNode struct{ fwk.NodeInfo }

func (n uncountedNode) GetAllocatable() fwk.Resource {
	return uncountedResource{n.NodeInfo.GetAllocatable(), n.Node()}
}

type uncountedResource struct {
	fwk.Resource
	node *corev1.Node
}

func (r uncountedResource) GetScalarResources() map[corev1.ResourceName]int64 {
	scalars := maps.Clone(r.Resource.GetScalarResources())
	counted := dra.CountedOn(r.node)
	maps.DeleteFunc(scalars, func(name corev1.ResourceName, _ int64) bool { return slices.Contains(counted, string(name)) })
	return scalars
}

func (p *devicePlugin) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	plan, planned := cyclestate.Read[*Planned](state, plannedKey)
	if !planned {
		live := p.devices.Live
		if err := live.Share(pod); err != nil {
			return fwk.AsStatus(err)
		}
		cycle := dra.Cycle{Pod: pod.UID}
		if member, committed := cyclestate.Read[*Member](state, memberKey); committed {
			cycle.Commit = member.view
		}
		defer live.Begin(cycle)()
		return p.DynamicResources.Reserve(ctx, state, pod, node)
	}
	plan.placed = plan.picture.View(pod, node)
	if err := plan.placed.Join(); err != nil {
		return fwk.AsStatus(err)
	}
	p.show(plan.placed)
	return p.planning.Reserve(ctx, state, pod, node)
}

func (p *devicePlugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	if plan, planned := cyclestate.Read[*Planned](state, plannedKey); !planned {
		p.DynamicResources.Unreserve(ctx, state, pod, node)
	} else if plan.placed != nil {
		plan.placed.Undo()
	}
}

// PreBind has the members that share a claim write to it one at a time, the one that has given it devices first.
func (p *devicePlugin) PreBind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	member, committed := cyclestate.Read[*Member](state, memberKey)
	if !committed {
		return p.DynamicResources.PreBind(ctx, state, pod, node)
	}
	if err := member.awaitTurn(ctx); err != nil {
		member.EndTurn(false)
		return fwk.AsStatus(err)
	}
	status := p.DynamicResources.PreBind(ctx, state, pod, node)
	member.EndTurn(status.IsSuccess())
	if claims := dra.ClaimsOf(pod); !status.IsSuccess() && len(claims) > 0 {
		return fwk.AsStatus(fmt.Errorf("prepare the devices of %v: %w", claims, status.AsError()))
	}
	return status
}
