package queue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// maxTemplates is for how many of a service's pod templates a plan is made, the newest first.
const maxTemplates = 3

// optionsOf returns the ways to go on for a service that is being updated, and nil for any other gang. root is what it would ask for otherwise.
// Only a gang of one group is updated in place.
func optionsOf(e *entry, root *plan.Part, weakest *corev1.Pod) []plan.Option {
	if len(root.Children) > 0 || !e.lacksRoom() || e.repairing() || !e.Groups[0].Updating() {
		return nil
	}
	templates := pendingByTemplate(e.groups[0])
	if len(templates) == 0 {
		return nil
	}
	if e.Intact() && !e.Growing() {
		return surgeOptions(e, root, templates[0])
	}
	if len(templates) == 1 {
		return nil
	}
	// Members that fit nowhere may be the reason for the update, and their controller replaces them only once others run.
	options := []plan.Option{{Root: root, OnlyNow: true}}
	need := e.quorum.Groups[0].Need
	for _, members := range templates[:min(len(templates), maxTemplates)] {
		part := *root
		part.Members = candidates(members[:min(len(members), need)])
		part.Substitutes = nil
		part.Placeholders = copiesOf(e, 0, need-len(part.Members), members[0].pod, weakest)
		options = append(options, plan.Option{Root: &part})
	}
	return options
}

// surgeOptions lets a new revision that is there whole start whole. It may then take another domain than the members that it replaces.
func surgeOptions(e *entry, root *plan.Part, newest []*member) []plan.Option {
	size := e.Groups[0].MinMember
	if len(newest) < size {
		return nil
	}
	whole := *root
	whole.Members = candidates(newest[:size])
	whole.Substitutes = nil
	whole.Bound = nil
	return []plan.Option{{Root: &whole, OnlyNow: true}, {Root: root}}
}

// pendingByTemplate sorts a group's pending members by their pod template. The template whose first member came last is first.
func pendingByTemplate(g *group) (templates [][]*member) {
	for _, m := range g.where((*member).pending) {
		i := slices.IndexFunc(templates, func(members []*member) bool { return members[0].counted().Template == m.counted().Template })
		if i < 0 {
			i = len(templates)
			templates = append(templates, nil)
		}
		templates[i] = append(templates[i], m)
	}
	slices.SortFunc(templates, func(a, b []*member) int { return byAge(slices.MinFunc(b, byAge), slices.MinFunc(a, byAge)) })
	return templates
}
