package runs

import (
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Claim is what a ResourceClaim counts for. The zero value counts for nothing.
type Claim struct {
	// asked is the most of each class that it could get, and certain is what it gets in any case. Once it is allocated, both are what it has.
	asked, certain amounts
}

// ClaimOf counts a claim's devices. A request for all devices counts for one until it is allocated.
func ClaimOf(claim *resourcev1.ResourceClaim) Claim {
	asked := counts{}
	for _, request := range claim.Spec.Devices.Requests {
		most := counts{}
		for _, alternative := range gang.Alternatives(claim, &request) {
			n := alternative.Count
			if alternative.All {
				n = 1
			}
			name := gang.ResourceOfClass(alternative.Class)
			most[name] = max(most[name], n)
		}
		asked.add(amountsOf(most), 1)
	}
	if claim.Status.Allocation != nil {
		return Claim{asked: amountsOf(asked), certain: amountsOf(asked)}
	}
	certain := counts{}
	for _, request := range gang.CountedRequests(&claim.Spec) {
		certain[gang.ResourceOfClass(request.DeviceClassName)] += min(request.Count, maxAmount)
	}
	return Claim{asked: amountsOf(asked), certain: amountsOf(certain)}
}

// ByClass returns what the claim has, or else asks for, by the name of the DeviceClass.
func (c Claim) ByClass() schedulingv1alpha1.DeviceCounts {
	devices := schedulingv1alpha1.DeviceCounts{}
	for name, n := range c.asked.all() {
		devices[gang.DeviceKind(name)] = n
	}
	return devices
}

// Claims knows what the cluster's claims count for, which groups use them, and what their classes are called.
type Claims struct {
	byName map[types.NamespacedName]Claim
	// users counts the members that name each claim, by their group.
	users map[types.NamespacedName]map[gang.Ref]int
	// extendedNames has the classes that stand for an extended resource.
	extendedNames map[string]string
}

// NewClaims returns one that knows no claim.
func NewClaims() *Claims {
	return &Claims{byName: map[types.NamespacedName]Claim{}, users: map[types.NamespacedName]map[gang.Ref]int{}, extendedNames: map[string]string{}}
}

// Set takes zero for a claim that is gone. It returns the groups that use it, whose journals have to [Journal.Recount] it.
func (c *Claims) Set(name types.NamespacedName, claim Claim) []gang.Ref {
	c.byName[name] = claim
	if claim == (Claim{}) {
		delete(c.byName, name)
	}
	return slices.Collect(maps.Keys(c.users[name]))
}

// SetClass takes the extended resource that a DeviceClass stands for, which is "" for none. It reports whether that is news.
func (c *Claims) SetClass(class, extendedName string) bool {
	changed := c.extendedNames[class] != extendedName
	c.extendedNames[class] = extendedName
	if extendedName == "" {
		delete(c.extendedNames, class)
	}
	return changed
}

// CountUser counts a version of a member in or out. m may be zero.
func (c *Claims) CountUser(m Member, delta int) {
	for claim := range m.claimNames() {
		name := types.NamespacedName{Namespace: m.Group.Namespace, Name: claim}
		if c.users[name] == nil {
			c.users[name] = map[gang.Ref]int{}
		}
		addTo(c.users[name], m.Group, delta)
		if len(c.users[name]) == 0 {
			delete(c.users, name)
		}
	}
}

// byKind names devices as a status does. Those of a class that stands for an extended resource go by that, as they do for the scheduler.
func (c *Claims) byKind(devices counts) schedulingv1alpha1.DeviceCounts {
	kinds := schedulingv1alpha1.DeviceCounts{}
	for name, n := range devices {
		kind, isClass := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
		if extended := c.extendedNames[kind]; isClass && extended != "" {
			kind = extended
		}
		kinds[kind] += n
	}
	return bounded(kinds)
}
