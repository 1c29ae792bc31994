// Package usage turns what the teams and namespaces use into the status of Teams, and into metrics.
package usage

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// reasonNoProblem goes with a condition that is false. One that is true has its type as its reason.
const reasonNoProblem = "NoProblem"

// Statuses makes the status of each Team at one moment.
type Statuses struct {
	teams map[string]share.TeamUsage
	// listedBy has the names of the Teams that list each namespace, the oldest first.
	listedBy        map[string][]string
	namespaceExists func(name string) bool
	now             time.Time
}

// NewStatuses takes the teams in the order of [share.Usage].
func NewStatuses(teams []share.TeamUsage, namespaceExists func(name string) bool, now time.Time) *Statuses {
	s := &Statuses{teams: map[string]share.TeamUsage{}, listedBy: map[string][]string{}, namespaceExists: namespaceExists, now: now}
	for _, team := range teams {
		s.teams[team.Name] = team
		for _, namespace := range team.Namespaces {
			s.listedBy[namespace] = append(s.listedBy[namespace], team.Name)
		}
	}
	return s
}

// Of returns the status that a Team should have. It reports false if the use was counted for another version of its spec.
func (s *Statuses) Of(object *lockstepv1alpha1.Team) (lockstepv1alpha1.TeamStatus, bool) {
	team := s.teams[object.Name]
	if !reflect.DeepEqual(team.Team, share.TeamOf(object)) {
		return lockstepv1alpha1.TeamStatus{}, false
	}
	status := lockstepv1alpha1.TeamStatus{
		Summary:            summaryOf(team),
		ObservedGeneration: object.Generation,
		Conditions:         slices.Clone(object.Status.Conditions),
	}
	for i, use := range team.Devices {
		status.Devices = append(status.Devices, lockstepv1alpha1.TeamDevicesStatus{
			Resource: object.Spec.Devices[i].Resource, NodeSelector: use.NodeSelector,
			Guaranteed: use.Guaranteed, InUse: use.Used, Over: use.Over, Waiting: use.Waiting,
		})
	}
	var problems []string
	for _, check := range []struct {
		condition string
		findings  []string
	}{
		{lockstepv1alpha1.ConditionNamespaceConflict, s.conflicts(team)},
		{lockstepv1alpha1.ConditionNamespaceNotFound, s.missingNamespaces(team)},
		{lockstepv1alpha1.ConditionOvercommitted, shortages(team)},
		{lockstepv1alpha1.ConditionResourceNotFound, missingResources(team)},
	} {
		condition := metav1.Condition{
			Type: check.condition, Status: metav1.ConditionFalse, Reason: reasonNoProblem,
			ObservedGeneration: object.Generation, LastTransitionTime: metav1.NewTime(s.now),
		}
		if len(check.findings) > 0 {
			condition.Status = metav1.ConditionTrue
			condition.Reason = check.condition
			condition.Message = gang.Truncate(strings.Join(check.findings, "; "))
			problems = append(problems, check.condition)
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	status.Summary.Problems = strings.Join(problems, ",")
	return status, true
}

func summaryOf(team share.TeamUsage) lockstepv1alpha1.TeamSummary {
	var names, guaranteed, ceilings, used, over, waiting []string
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	for i, use := range team.Devices {
		ceiling := "-"
		if most, capped := use.Ceiling(); capped {
			ceiling = number(most)
		}
		names = append(names, shortName(team.Entries[i]))
		guaranteed = append(guaranteed, number(use.Guaranteed))
		ceilings = append(ceilings, ceiling)
		used = append(used, number(use.Used))
		over = append(over, number(use.Over))
		waiting = append(waiting, number(use.Waiting))
	}
	column := func(values []string) string { return strings.Join(values, ",") }
	return lockstepv1alpha1.TeamSummary{
		Devices: column(names), Guaranteed: column(guaranteed), Max: column(ceilings), InUse: column(used), Over: column(over), Waiting: column(waiting),
	}
}

// shortName returns a name such as nvidia.com/gpu[H100]. The keys of labels are too long for a column.
func shortName(entry share.Entry) string {
	name := gang.DeviceKind(entry.Resource)
	if len(entry.NodeSelector) == 0 {
		return name
	}
	var values []string
	for _, key := range slices.Sorted(maps.Keys(entry.NodeSelector)) {
		value := entry.NodeSelector[key]
		// Such a value says nothing without its key.
		if value == "" || value == "true" || value == "false" {
			value = path.Base(key) + "=" + value
		}
		values = append(values, value)
	}
	return name + "[" + strings.Join(values, "+") + "]"
}

func (s *Statuses) conflicts(team share.TeamUsage) (findings []string) {
	for _, namespace := range team.Namespaces {
		switch teams := s.listedBy[namespace]; {
		case teams[0] != team.Name:
			findings = append(findings, fmt.Sprintf("the namespace %s belongs to the older Team %s, which lists it too", namespace, teams[0]))
		case len(teams) > 1:
			findings = append(findings, fmt.Sprintf("the namespace %s belongs to this Team, and the younger Team %s lists it too", namespace, teams[1]))
		}
	}
	return findings
}

func (s *Statuses) missingNamespaces(team share.TeamUsage) (findings []string) {
	for _, namespace := range team.Namespaces {
		if !s.namespaceExists(namespace) {
			findings = append(findings, fmt.Sprintf("the namespace %s does not exist", namespace))
		}
	}
	return findings
}

func shortages(team share.TeamUsage) (findings []string) {
	for _, use := range team.Devices {
		if use.Shortage != (share.Shortage{}) {
			findings = append(findings, fmt.Sprintf("%s: the guarantees of all Teams add up to %d on nodes that have %d", use.Describe(), use.Shortage.Guaranteed, use.Shortage.Capacity))
		}
	}
	return findings
}

func missingResources(team share.TeamUsage) (findings []string) {
	for _, use := range team.Devices {
		if use.Capacity == 0 {
			findings = append(findings, use.Describe()+": no node that counts for this entry has any")
		}
	}
	return findings
}
