package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Status is the totals of the cluster.
type Status struct {
	Devices []lockstepv1alpha1.DeviceTotals `json:"devices"`
	// WaitingGangs and WaitingPods are the length of the line.
	WaitingGangs int32                                `json:"waitingGangs"`
	WaitingPods  int32                                `json:"waitingPods"`
	Reservations []lockstepv1alpha1.ComingReservation `json:"reservations,omitempty"`
	Leaderless   Leaderless                           `json:"leaderless,omitzero"`
}

// Status returns the totals, which every user may see.
func (c *Cluster) Status() Status {
	status := Status{Leaderless: c.objects.Leaderless}
	if overview := c.objects.Overview; overview != nil {
		status.Devices = overview.Status.Devices
		status.WaitingGangs = overview.Status.Line.Gangs
		status.WaitingPods = overview.Status.Line.PlainPods
		status.Reservations = overview.Status.Reservations
	}
	return status
}

// DescribeLine says in a sentence how long the line is.
func (s Status) DescribeLine() string {
	var parts []string
	if s.WaitingGangs > 0 {
		parts = append(parts, gang.Counted(int(s.WaitingGangs), "gang"))
	}
	if s.WaitingPods > 0 {
		parts = append(parts, gang.Counted(int(s.WaitingPods), "plain pod"))
	}
	if len(parts) == 0 {
		return "The line is empty."
	}
	return "The line has " + strings.Join(parts, " and ") + "."
}

// DescribeOpenings says with what limit a job of one kind of device would start now. It returns a phrase for each opening,
// such as "up to 16 with a limit of at most 3h", and none if no job would.
func (c *Cluster) DescribeOpenings(totals *lockstepv1alpha1.DeviceTotals) (phrases []string) {
	for _, opening := range totals.Openings {
		size := fmt.Sprintf("up to %d", opening.Devices)
		if opening.Nodes > 0 {
			size += fmt.Sprintf(" (%s)", gang.Counted(int(opening.Nodes), "whole node"))
		}
		if opening.Until == nil {
			phrases = append(phrases, size+" with any limit, or none")
		} else if limit := c.longestLimit(opening); limit > 0 {
			phrases = append(phrases, size+" with a limit of at most "+Span(limit))
		}
	}
	hasOwners := func(r lockstepv1alpha1.ComingReservation) bool { return r.Name == "" && !r.Start.After(c.Now) }
	if totals.Reserved > 0 && slices.ContainsFunc(c.Status().Reservations, hasOwners) {
		phrases = append(phrases, "reserved ones, if they are reserved for its namespace")
	}
	return phrases
}

// DescribeReservation says in a sentence when a reservation is, and how large.
func (c *Cluster) DescribeReservation(r lockstepv1alpha1.ComingReservation) string {
	what := "A reservation for some namespaces"
	if r.Name != "" {
		what = "Maintenance " + r.Name
	}
	until := "until it is called off"
	if r.End != nil {
		until = "until " + Clock(r.End.Time, c.Now)
	}
	return fmt.Sprintf("%s has %s from %s %s.", what, gang.Counted(int(r.Nodes), "node"), Moment(r.Start.Time, c.Now), until)
}

// startMargin is left of an opening for the time that a user takes to submit a job, and for a pod's default grace period.
const startMargin = 2 * time.Minute

// longestLimit returns the longest limit, in whole minutes, with which a job keeps to an opening that has an end.
func (c *Cluster) longestLimit(opening lockstepv1alpha1.Opening) time.Duration {
	return (opening.Until.Sub(c.Now) - startMargin).Truncate(time.Minute)
}
