package dra

import (
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcelisters "k8s.io/client-go/listers/resource/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Users follows the pods that ask for devices: how many of each class they ask for, and which they have been given.
// It is safe for concurrent use.
type Users struct {
	supply *Supply
	claims resourcelisters.ResourceClaimLister

	mu      sync.Mutex
	byUID   map[types.UID]*user
	byClaim multimap.Map[types.NamespacedName, *user]
	// counters has, for each claim, the number of pods in whose counts it is.
	counters map[types.NamespacedName]int
}

type user struct {
	pod    *corev1.Pod
	counts counts
	// counted are the claims that are in its counts, and uncounted all its claims with what is not.
	counted   []types.NamespacedName
	uncounted []share.Claim
	// early is set if it was counted before one of its claims had been seen.
	early bool
	// devices are the last that its claims have had. A claim can be emptied before the end of its pod is seen.
	devices []hold.Device
}

// NewUsers returns users without a pod.
func NewUsers(supply *Supply, claims resourcelisters.ResourceClaimLister) *Users {
	return &Users{
		supply:   supply,
		claims:   claims,
		byUID:    map[types.UID]*user{},
		byClaim:  multimap.Map[types.NamespacedName, *user]{},
		counters: map[types.NamespacedName]int{},
	}
}

// ClaimsOf returns the names of the claims in pod's spec, as far as they have been made.
func ClaimsOf(pod *corev1.Pod) (names []types.NamespacedName) {
	for _, name := range gang.ClaimNames(pod) {
		names = append(names, types.NamespacedName{Namespace: pod.Namespace, Name: name})
	}
	return names
}

// allClaimsOf includes the claim that the scheduler has made for pod's extended resources.
func allClaimsOf(pod *corev1.Pod) []types.NamespacedName {
	names := ClaimsOf(pod)
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		names = append(names, types.NamespacedName{Namespace: pod.Namespace, Name: status.ResourceClaimName})
	}
	return names
}

// asksByClass reports whether a container of pod names a class as its resource.
func asksByClass(pod *corev1.Pod) bool {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for name := range containers[i].Resources.Requests {
				if strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix) {
					return true
				}
			}
		}
	}
	return false
}

func usesClaims(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil || asksByClass(pod)
}

// Set records a pod as the API server has it.
func (u *Users) Set(pod *corev1.Pod) {
	if !usesClaims(pod) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	next := &user{pod: pod}
	if old := u.remove(pod.UID); old != nil {
		next.counts = old.counts
		next.devices = old.devices
	}
	u.byUID[pod.UID] = next
	for _, name := range allClaimsOf(pod) {
		u.byClaim.Insert(name, next)
	}
	u.noteDevices(next)
	next.early = slices.ContainsFunc(ClaimsOf(pod), func(name types.NamespacedName) bool { return u.claim(name) == nil })
	next.counts = u.count(next)
	next.counted = slices.DeleteFunc(ClaimsOf(pod), func(name types.NamespacedName) bool { return u.claim(name) == nil || len(u.byClaim[name]) > 1 })
	for _, name := range next.counted {
		u.counters[name]++
	}
	next.uncounted = u.uncountedClaims(next)
}

// Delete forgets a pod that has ended or gone.
func (u *Users) Delete(pod types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.remove(pod)
}

func (u *Users) remove(pod types.UID) *user {
	old := u.byUID[pod]
	if old != nil {
		delete(u.byUID, pod)
		for _, name := range allClaimsOf(old.pod) {
			u.byClaim.Delete(name, old)
		}
		for _, name := range old.counted {
			u.counters[name]--
			if u.counters[name] == 0 {
				delete(u.counters, name)
			}
		}
	}
	return old
}

// ClaimChanged takes note of a claim's devices. It returns the pods whose counts are out of date, and which have to be Set again.
func (u *Users) ClaimChanged(claim types.NamespacedName) (stale []*corev1.Pod) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for user := range u.byClaim[claim] {
		u.noteDevices(user)
		stale = u.appendIfStale(stale, user)
	}
	return stale
}

// Stale returns all pods whose counts are out of date, as they can be after a class has changed.
func (u *Users) Stale() (stale []*corev1.Pod) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, user := range u.byUID {
		stale = u.appendIfStale(stale, user)
	}
	return stale
}

func (u *Users) appendIfStale(stale []*corev1.Pod, user *user) []*corev1.Pod {
	if maps.Equal(user.counts, u.count(user)) && share.SameClaims(user.uncounted, u.uncountedClaims(user)) {
		return stale
	}
	return append(stale, user.pod)
}

func (u *Users) claim(name types.NamespacedName) *resourcev1.ResourceClaim {
	claim, _ := u.claims.ResourceClaims(name.Namespace).Get(name.Name) // It is nil if it is not found, and nothing else can fail.
	return claim
}

// noteDevices keeps what it has unless every claim is allocated, because claims are emptied one by one.
func (u *Users) noteDevices(user *user) {
	var devices []hold.Device
	for _, name := range allClaimsOf(user.pod) {
		claim := u.claim(name)
		if claim == nil || claim.Status.Allocation == nil {
			return
		}
		devices = append(devices, claim.Status.Allocation.Devices.Results...)
	}
	user.devices = devices
}

// count returns no more devices than a pod is sure to take for itself. So it leaves out a claim that pods share,
// and a request with alternatives or for all devices.
func (u *Users) count(user *user) counts {
	total := counts{}
	for _, name := range ClaimsOf(user.pod) {
		claim := u.claim(name)
		if claim == nil && user.counts != nil {
			return user.counts
		}
		if claim == nil || len(u.byClaim[name]) > 1 {
			continue
		}
		u.supply.countClaim(total, claim)
	}
	u.supply.countByClass(total, user.pod)
	return total
}

// countClaim adds the devices that a claim is sure to take.
func (s *Supply) countClaim(total counts, claim *resourcev1.ResourceClaim) {
	for _, request := range gang.CountedRequests(&claim.Spec) {
		total[s.ResourceOf(request.DeviceClassName)] += min(request.Count, share.Countless)
	}
}

// countByClass adds the devices that pod asks for by the name of a class which is counted under another name.
func (s *Supply) countByClass(total counts, pod *corev1.Pod) {
	if !asksByClass(pod) {
		return
	}
	for name, quantity := range gang.Requests(pod) {
		if class, byClass := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); byClass && s.ResourceOf(class) != name {
			total[s.ResourceOf(class)] += quantity.Value()
		}
	}
}

// Counted returns pod with its devices among its requests, as they were counted when it was last Set. They are put in the
// overhead, which belongs to no container.
func (u *Users) Counted(pod *corev1.Pod) *corev1.Pod {
	if !usesClaims(pod) {
		return pod
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	user := u.byUID[pod.UID]
	if user == nil {
		return Uncounted(pod)
	}
	return withCounts(pod, user.counts)
}

func withCounts(pod *corev1.Pod, total counts) *corev1.Pod {
	if len(total) == 0 {
		return Uncounted(pod)
	}
	counted := *pod
	counted.Spec.Overhead = corev1.ResourceList{}
	maps.Copy(counted.Spec.Overhead, Uncounted(pod).Spec.Overhead)
	for name, n := range total {
		counted.Spec.Overhead[name] = *resource.NewQuantity(n, resource.DecimalSI)
	}
	return &counted
}

// Uncounted undoes [Users.Counted].
func Uncounted(pod *corev1.Pod) *corev1.Pod {
	if len(pod.Spec.Overhead) == 0 {
		return pod
	}
	plain := *pod
	plain.Spec.Overhead = maps.Clone(pod.Spec.Overhead)
	maps.DeleteFunc(plain.Spec.Overhead, func(name corev1.ResourceName, _ resource.Quantity) bool { return gang.IsDevice(name) })
	return &plain
}

// Behind reports whether pod lacks its counts, and a version that has them has been or is about to be passed on.
func (u *Users) Behind(pod *corev1.Pod) bool {
	if len(pod.Spec.ResourceClaims) == 0 || len(pod.Spec.Overhead) > len(Uncounted(pod).Spec.Overhead) {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	user := u.byUID[pod.UID]
	if user == nil {
		return false
	}
	if len(user.counts) > 0 {
		return true
	}
	return user.early && len(u.count(user)) > 0
}

// Latest returns the version of a pod that was last Set, or nil.
func (u *Users) Latest(pod types.UID) *corev1.Pod {
	u.mu.Lock()
	defer u.mu.Unlock()
	if user := u.byUID[pod]; user != nil {
		return user.pod
	}
	return nil
}

// DevicesOf returns the devices that a pod has, or has had last.
func (u *Users) DevicesOf(pod types.UID) []hold.Device {
	u.mu.Lock()
	defer u.mu.Unlock()
	if user := u.byUID[pod]; user != nil {
		return user.devices
	}
	return nil
}
