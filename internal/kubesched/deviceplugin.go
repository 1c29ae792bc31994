package kubesched

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/lockstep-scheduler/lockstep/internal/dra"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
)

const (
	// plannedKey marks a cycle that the planner runs.
	plannedKey fwk.StateKey = DynamicResources + "/planned"
	// noFreeDevices is the one refusal of the stock plugin that a pod's leaving can change.
	noFreeDevices = "cannot allocate all claims"
	// tooFewDevices is what is said in its place.
	tooFewDevices = "node(s) had too few free devices that suit the pod's claims"
)

// plannedState is what a cycle of the planner knows about devices.
type plannedState struct {
	picture *dra.Picture
	// nodeByNode is set if the picture may change between two calls of Filter, which then are not concurrent.
	nodeByNode bool
	// original is the cycle's own state. On a node with nominated pods Filter is given a copy, which Reserve never sees.
	original fwk.CycleState
	// placed is set by Reserve.
	placed *dra.View
}

func (s *plannedState) Clone() fwk.StateData { return s }

// devicePlugin runs in the place of Kubernetes' DynamicResources plugin, which knows of neither holds nor victims.
// It has two copies of that do the work: one for the cycles that bind, and one that reads a plan's picture.
type devicePlugin struct {
	*dynamicresources.DynamicResources
	scheduler *Scheduler
	planning  *dynamicresources.DynamicResources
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

func (s *Scheduler) newDevicePlugin(ctx context.Context, args runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
	manager := h.SharedDRAManager()
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	s.devices.connect(manager)
	binding, err := dynamicresources.New(ctx, args, deviceHandle{h, &deviceManager{manager, s.devices.live, manager.ResourceSlices()}, s.Informers}, features)
	if err != nil {
		return nil, err
	}
	// Each copy adds the same index to the pod informer, and this one never reads it.
	planned := &deviceManager{SharedDRAManager: manager}
	unused := informers.NewSharedInformerFactory(s.Client, 0)
	planning, err := dynamicresources.New(ctx, args, deviceHandle{h, planned, unused}, features)
	if err != nil {
		return nil, err
	}
	return &devicePlugin{binding.(*dynamicresources.DynamicResources), s, planning.(*dynamicresources.DynamicResources), planned}, nil
}

// renamePlugin returns a copy of profile that says to wherever it said from.
func renamePlugin(profile config.KubeSchedulerProfile, from, to string) config.KubeSchedulerProfile {
	profile = *profile.DeepCopy()
	rename := func(name *string) {
		if *name == from {
			*name = to
		}
	}
	for i := range profile.PluginConfig {
		rename(&profile.PluginConfig[i].Name)
	}
	if profile.Plugins == nil {
		return profile
	}
	for _, field := range reflect.ValueOf(profile.Plugins).Elem().Fields() {
		set, _ := reflect.TypeAssert[config.PluginSet](field)
		for _, plugins := range [][]config.Plugin{set.Enabled, set.Disabled} {
			for i := range plugins {
				rename(&plugins[i].Name)
			}
		}
	}
	return profile
}

func (*devicePlugin) Name() string { return DynamicResources }

// EventsToRegister adds the end of a hold.
func (p *devicePlugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events, err := p.DynamicResources.EventsToRegister(ctx)
	return append(events, fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, QueueingHintFn: onlyHolds}), err
}

// PreEnqueue names the template of a claim that has not been made.
func (p *devicePlugin) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	for _, ref := range pod.Spec.ResourceClaims {
		if _, _, err := resourceclaim.Name(pod, &ref); err != nil && ref.ResourceClaimTemplateName != nil {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
				fmt.Sprintf("no ResourceClaim has been made from the ResourceClaimTemplate %s; check that it exists", *ref.ResourceClaimTemplateName))
		}
	}
	return p.DynamicResources.PreEnqueue(ctx, pod)
}

func (p *devicePlugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	plan, planned := stored[*plannedState](state, plannedKey)
	if !planned {
		defer p.scheduler.devices.live.Begin(p.liveCycle(state, pod))()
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

// liveCycle works out which devices a committed member or a plain pod has to leave alone.
func (p *devicePlugin) liveCycle(state fwk.CycleState, pod *corev1.Pod) dra.Cycle {
	if member, committed := stored[*committedMember](state, committedKey); committed {
		return dra.Cycle{Held: member.commit.Held, Shares: true}
	}
	claimant, plain := stored[claimantState](state, claimantKey)
	if !plain || !p.scheduler.Cluster.UsesDevices(pod) {
		return dra.Cycle{}
	}
	blocking, _ := p.scheduler.hooks.Holds().Against(hold.Claimant(claimant))
	return dra.Cycle{Held: hold.DevicesOf(blocking)}
}

func (p *devicePlugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	pod = dra.Uncounted(pod)
	// PreFilter fixes which devices are in use, so it runs again. That is cheap for one node.
	if plan, planned := stored[*plannedState](state, plannedKey); planned && plan.nodeByNode {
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
	plan, planned := stored[*plannedState](state, plannedKey)
	if !planned {
		live := p.scheduler.devices.live
		if err := live.Share(pod); err != nil {
			return fwk.AsStatus(err)
		}
		defer live.Begin(dra.Cycle{Pod: pod.UID})()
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
	if plan, planned := stored[*plannedState](state, plannedKey); !planned {
		p.DynamicResources.Unreserve(ctx, state, pod, node)
	} else if plan.placed != nil {
		plan.placed.Undo()
	}
}

// PreBind has the members that share a claim write to it one at a time, the one that has given it devices first.
func (p *devicePlugin) PreBind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	member, committed := stored[*committedMember](state, committedKey)
	if !committed {
		return p.DynamicResources.PreBind(ctx, state, pod, node)
	}
	if err := member.awaitTurn(ctx); err != nil {
		member.endTurn(false)
		return fwk.AsStatus(err)
	}
	status := p.DynamicResources.PreBind(ctx, state, pod, node)
	member.endTurn(status.IsSuccess())
	if claims := dra.ClaimsOf(pod); !status.IsSuccess() && len(claims) > 0 {
		return fwk.AsStatus(fmt.Errorf("prepare the devices of %v: %w", claims, status.AsError()))
	}
	return status
}
