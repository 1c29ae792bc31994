package dra

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Devices is what all profiles know about DRA. The zero value is for a scheduler that allocates none.
type Devices struct {
	Supply    *Supply
	Users     *Users
	Templates Templates
	// Live and manager are nil if no profile has the DynamicResources plugin.
	Live    *Live
	manager fwk.SharedDRAManager
	pods    corelisters.PodLister
}

// NewDevices returns devices that read the claims and the pods from factory's informers.
func NewDevices(factory informers.SharedInformerFactory) *Devices {
	supply := NewSupply(cel.Features{
		EnableConsumableCapacity: utilfeature.DefaultFeatureGate.Enabled(features.DRAConsumableCapacity),
		EnableListTypeAttributes: utilfeature.DefaultFeatureGate.Enabled(features.DRAListTypeAttributes),
	})
	return &Devices{
		Supply:    supply,
		Users:     NewUsers(supply, factory.Resource().V1().ResourceClaims().Lister()),
		Templates: Templates{factory.Resource().V1().ResourceClaimTemplates().Lister()},
		pods:      factory.Core().V1().Pods().Lister(),
	}
}

// Connect is called for each profile that allocates devices, with the one manager that they share.
func (d *Devices) Connect(manager fwk.SharedDRAManager) {
	if d.Live == nil {
		d.manager = manager
		d.Live = NewLive(manager.ResourceClaims())
	}
}

// Enabled is false if no profile has the DynamicResources plugin.
func (d *Devices) Enabled() bool { return d.Live != nil }

// NewPicture returns the devices for one plan.
func (d *Devices) NewPicture() *Picture {
	if !d.Enabled() {
		return NewPicture(Sources{})
	}
	return NewPicture(Sources{Claims: d.Live, Slices: d.manager.ResourceSlices(), Pods: d.pods, Templates: d.Templates})
}

// UsedBy reports whether pod has a claim, or asks for a resource that a DeviceClass stands for. It is safe for concurrent use.
func (d *Devices) UsedBy(pod *corev1.Pod) bool {
	if !d.Enabled() {
		return false
	}
	resolved := func(container corev1.Container) bool {
		for name := range container.Resources.Requests {
			if gang.IsDevice(name) && d.manager.DeviceClassResolver().GetDeviceClass(name) != nil {
				return true
			}
		}
		return false
	}
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Containers, resolved) || slices.ContainsFunc(pod.Spec.InitContainers, resolved)
}

// ClassOf returns the DeviceClass whose devices are counted as the given resource, or "".
func (d *Devices) ClassOf(name corev1.ResourceName) string {
	if !d.Enabled() {
		return ""
	}
	return d.Supply.ClassOf(name)
}
