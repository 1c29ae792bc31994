package source

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// templates holds the GangTemplates, and which of them the members of each PodGroup name.
type templates struct {
	specs map[types.NamespacedName]*lockstepv1alpha1.GangTemplateSpec
	// choices holds what each pod names, and votes counts that for each PodGroup.
	choices map[types.UID]TemplateChoice
	votes   map[gang.Ref]map[string]int
	// chosen outlasts a PodGroup's members, so that its policy holds during a restart.
	chosen map[gang.Ref]string
}

// TemplateChoice is the GangTemplate that a pod names besides its PodGroup. It is zero for any other pod.
type TemplateChoice struct {
	group    gang.Ref
	template string
}

// TemplateChoiceOf is zero for a pod that has ended or is being deleted, which has no say in what comes after it.
// It is also zero if the pod's group is made from its workload, since that group names the template itself.
func TemplateChoiceOf(pod *corev1.Pod) TemplateChoice {
	group := pod.Labels[schedulingv1alpha1.PodGroupLabel]
	template := workload.TemplateOf(pod.Labels)
	if group == "" || template == "" || gang.Ended(pod) || pod.DeletionTimestamp != nil {
		return TemplateChoice{}
	}
	return TemplateChoice{PodGroupRef(pod.Namespace, group), template}
}

func newTemplates() templates {
	return templates{
		specs: map[types.NamespacedName]*lockstepv1alpha1.GangTemplateSpec{}, choices: map[types.UID]TemplateChoice{},
		votes: map[gang.Ref]map[string]int{}, chosen: map[gang.Ref]string{},
	}
}

// nameOf returns the template that pg or its members name, or "".
func (t *templates) nameOf(pg *schedulingv1alpha1.PodGroup) string {
	if pg.Spec.GangTemplate != nil {
		return pg.Spec.GangTemplate.Name
	}
	return t.chosen[PodGroupRef(pg.Namespace, pg.Name)]
}

// of returns pg's template, or nil. If it needs one that does not exist, missing says so.
func (t *templates) of(pg *schedulingv1alpha1.PodGroup) (spec *lockstepv1alpha1.GangTemplateSpec, missing gang.Diagnosis) {
	name := t.nameOf(pg)
	spec = t.specs[types.NamespacedName{Namespace: pg.Namespace, Name: name}]
	if spec == nil && name != "" && name != lockstepv1alpha1.AutoTemplate {
		missing = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonWaitingForTemplate, Message: fmt.Sprintf(
			"GangTemplate %s does not exist in namespace %s; create it, or use the name %s, which needs none", name, pg.Namespace, lockstepv1alpha1.AutoTemplate)}
	}
	return spec, missing
}

func (t *templates) forgetGroup(group gang.Ref) {
	if len(t.votes[group]) == 0 {
		delete(t.chosen, group)
	}
}

// vote counts a choice in or out, and reports whether its group has another template now. Where members differ, the first name wins.
func (t *templates) vote(choice TemplateChoice, delta int) bool {
	votes := t.votes[choice.group]
	if votes == nil {
		votes = map[string]int{}
		t.votes[choice.group] = votes
	}
	votes[choice.template] += delta
	if votes[choice.template] == 0 {
		delete(votes, choice.template)
	}
	if len(votes) == 0 {
		delete(t.votes, choice.group)
		return false
	}
	before := t.chosen[choice.group]
	t.chosen[choice.group] = slices.Min(slices.Collect(maps.Keys(votes)))
	return t.chosen[choice.group] != before
}

// TemplateOf returns the name of the GangTemplate of a PodGroup that exists, or "".
func (c *Catalog) TemplateOf(podGroup gang.Ref) string {
	return c.templates.nameOf(c.podGroups[podGroup])
}

// SetTemplateChoice records what a pod names now, with zero if it is gone. It returns the gangs that may have changed.
func (c *Catalog) SetTemplateChoice(pod types.UID, choice TemplateChoice) []gang.Change {
	t := &c.templates
	old := t.choices[pod]
	if old == choice {
		return nil
	}
	delete(t.choices, pod)
	affected := sets.New[gang.Ref]()
	if old != (TemplateChoice{}) {
		changed := t.vote(old, -1)
		if changed {
			affected.Insert(old.group)
		}
		if c.podGroups[old.group] == nil {
			t.forgetGroup(old.group)
		}
	}
	if choice != (TemplateChoice{}) {
		t.choices[pod] = choice
		changed := t.vote(choice, 1)
		if changed {
			affected.Insert(choice.group)
		}
	}
	maps.DeleteFunc(affected, func(group gang.Ref, _ sets.Empty) bool { return c.podGroups[group] == nil })
	return c.redefineGangsOf(affected)
}

// SetTemplate is [Catalog.SetPodGroup] for a GangTemplate.
func (c *Catalog) SetTemplate(name types.NamespacedName, template *lockstepv1alpha1.GangTemplate) []gang.Change {
	delete(c.templates.specs, name)
	if template != nil {
		c.templates.specs[name] = &template.Spec
	}
	affected := sets.New[gang.Ref]()
	for ref, pg := range c.podGroups {
		if ref.Namespace == name.Namespace && c.templates.nameOf(pg) == name.Name {
			affected.Insert(ref)
		}
	}
	return c.redefineGangsOf(affected)
}

// redefineGangsOf works out again the gangs that the given PodGroups are in.
func (c *Catalog) redefineGangsOf(podGroups sets.Set[gang.Ref]) []gang.Change {
	gangs := sets.New[gang.Ref]()
	for podGroup := range podGroups {
		gangs.Insert(c.ownership.rootOf(podGroup))
	}
	return c.redefine(gangs)
}
