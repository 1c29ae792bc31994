package source

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
)

// placeholders holds the objects that shape the pods which placeholders stand for, and the PodGroups that have a placeholder.
type placeholders struct {
	// groups and limits are by namespace.
	groups           multimap.Map[string, gang.Ref]
	limits           map[string]namespaceLimits
	runtimeClasses   map[string]*nodev1.RuntimeClass
	claimTemplates   map[types.NamespacedName]*resourcev1.ResourceClaimTemplate
	toleratesDevices bool
}

// namespaceLimits are the LimitRanges of one namespace, and when one of them last came, changed or went.
type namespaceLimits struct {
	byName  map[string]*corev1.LimitRange
	changed time.Time
}

func newPlaceholders() placeholders {
	return placeholders{
		groups:         multimap.Map[string, gang.Ref]{},
		limits:         map[string]namespaceLimits{},
		runtimeClasses: map[string]*nodev1.RuntimeClass{},
		claimTemplates: map[types.NamespacedName]*resourcev1.ResourceClaimTemplate{},
	}
}

func (p *placeholders) setPodGroup(ref gang.Ref, pg *schedulingv1alpha1.PodGroup) {
	p.groups.Delete(ref.Namespace, ref)
	if pg != nil && pg.Spec.Placeholder != nil {
		p.groups.Insert(ref.Namespace, ref)
	}
	p.forgetIfEmpty(ref.Namespace)
}

func (p *placeholders) forgetIfEmpty(namespace string) {
	if len(p.groups[namespace]) == 0 && len(p.limits[namespace].byName) == 0 {
		delete(p.limits, namespace)
	}
}

// of returns pg's placeholder, or nil.
func (p *placeholders) of(pg *schedulingv1alpha1.PodGroup) *gang.Placeholder {
	spec := pg.Spec.Placeholder
	if spec == nil {
		return nil
	}
	placeholder := &gang.Placeholder{
		Placeholder:       *spec,
		ContainerDefaults: containerDefaults(p.limits[pg.Namespace].byName),
		DefaultsSince:     metav1.NewTime(p.limits[pg.Namespace].changed),
		ToleratesDevices:  p.toleratesDevices,
		RuntimeClass:      p.runtimeClasses[spec.RuntimeClassName],
		ClaimTemplates:    map[string]*resourcev1.ResourceClaimSpec{},
	}
	for _, claim := range spec.ResourceClaims {
		if claim.ResourceClaimTemplateName == nil {
			continue
		}
		if template := p.claimTemplates[types.NamespacedName{Namespace: pg.Namespace, Name: *claim.ResourceClaimTemplateName}]; template != nil {
			placeholder.ClaimTemplates[template.Name] = &template.Spec.Spec
		}
	}
	return placeholder
}

// TolerateDevices records that the API server has the admission plugin ExtendedResourceToleration on. It is called before any group is set.
func (c *Catalog) TolerateDevices() { c.placeholders.toleratesDevices = true }

// SetLimitRange records the named LimitRange as it is now, with nil if it is gone. It returns the gangs whose placeholders have changed.
func (c *Catalog) SetLimitRange(name types.NamespacedName, limitRange *corev1.LimitRange, now time.Time) []gang.Change {
	limits := c.placeholders.limits[name.Namespace]
	if limits.byName == nil {
		limits.byName = map[string]*corev1.LimitRange{}
	}
	setOrDelete(limits.byName, name.Name, limitRange)
	limits.changed = now
	c.placeholders.limits[name.Namespace] = limits
	c.placeholders.forgetIfEmpty(name.Namespace)
	return c.followPlaceholders(name.Namespace)
}

// SetRuntimeClass is [Catalog.SetLimitRange] for a RuntimeClass.
func (c *Catalog) SetRuntimeClass(name string, class *nodev1.RuntimeClass) []gang.Change {
	setOrDelete(c.placeholders.runtimeClasses, name, class)
	return c.followPlaceholders(slices.Collect(maps.Keys(c.placeholders.groups))...)
}

// SetClaimTemplate is [Catalog.SetLimitRange] for a ResourceClaimTemplate.
func (c *Catalog) SetClaimTemplate(name types.NamespacedName, template *resourcev1.ResourceClaimTemplate) []gang.Change {
	setOrDelete(c.placeholders.claimTemplates, name, template)
	return c.followPlaceholders(name.Namespace)
}

func setOrDelete[K comparable, V any](m map[K]*V, key K, value *V) {
	if value == nil {
		delete(m, key)
	} else {
		m[key] = value
	}
}

// followPlaceholders works out again those gangs of the namespaces whose placeholders are out of date.
func (c *Catalog) followPlaceholders(namespaces ...string) []gang.Change {
	roots := sets.New[gang.Ref]()
	for _, namespace := range namespaces {
		for group := range c.placeholders.groups[namespace] {
			roots.Insert(c.ownership.rootOf(group))
		}
	}
	isOutdated := func(leaf *gang.Spec) bool {
		return !equality.Semantic.DeepEqual(leaf.Placeholder, c.placeholders.of(c.podGroups[leaf.Ref]))
	}
	maps.DeleteFunc(roots, func(root gang.Ref, _ sets.Empty) bool {
		return !slices.ContainsFunc(c.gangs[root].Root.Leaves(), isOutdated)
	})
	return c.redefine(roots)
}

// maxAmount keeps the scheduler's sums from overflowing, which would make held room look free.
var maxAmount = resource.MustParse("1P")

// maxResources bounds what one placeholder costs, which is multiplied by minMember.
const maxResources = 100

// checkPlaceholder returns the obstacle of a PodGroup whose placeholder asks for too many resources or an impossible amount, or zero.
func checkPlaceholder(pg *schedulingv1alpha1.PodGroup) gang.Diagnosis {
	p := pg.Spec.Placeholder
	if p == nil {
		return gang.Diagnosis{}
	}
	fields := map[string]corev1.ResourceList{"resources": p.Resources}
	for i, container := range p.Containers {
		fields[fmt.Sprintf("containers[%d].resources.requests", i)] = container.Resources.Requests
		fields[fmt.Sprintf("containers[%d].resources.limits", i)] = container.Resources.Limits
	}
	if p.PodResources != nil {
		fields["podResources.requests"] = p.PodResources.Requests
		fields["podResources.limits"] = p.PodResources.Limits
	}
	for _, field := range slices.Backward(slices.Sorted(maps.Keys(fields))) {
		if mistake := checkAmounts("placeholder."+field+" of PodGroup "+pg.Name, fields[field]); mistake != "" {
			return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable, Message: mistake}
		}
	}
	return gang.Diagnosis{}
}

// checkAmounts says what is wrong with the amounts of a subject, or returns "".
func checkAmounts(subject string, amounts corev1.ResourceList) string {
	if len(amounts) > maxResources {
		return fmt.Sprintf("%s names %d resources, and may name %d", subject, len(amounts), maxResources)
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[name]; amount.Sign() < 0 || amount.Cmp(maxAmount) > 0 {
			return fmt.Sprintf("%s: the amount of %s must be from 0 to 1P", subject, name)
		}
	}
	return ""
}
