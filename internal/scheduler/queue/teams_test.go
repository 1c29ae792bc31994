package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// setTeam gives the script's namespace a Team for the resource of withGPUs.
func (s *script) setTeam(guaranteed, ceiling int64) {
	gpu := share.RequestedBy(newPod("", epoch, withGPUs(1)))[0].Name
	entries := share.Entries{{Resource: gpu, Guaranteed: guaranteed, Max: ceiling}}
	s.Teams.Set("t", &share.Team{Name: "t", Namespaces: []string{namespace}, Entries: entries, ReclaimAfter: time.Minute}, s.now)
}

func (s *script) setGPUs(n int64) {
	node := &corev1.Node{}
	node.Status.Allocatable = newPod("", epoch, withGPUs(n)).Spec.Containers[0].Resources.Requests
	s.Nodes.Set("n0", node, s.now)
}

func TestOneEndAtTheCeilingCostsOnePlanAndAFewWritesHoweverLongTheLineIs(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.setTeam(0, 1)
	s.run("running", 1, withGPUs(1))
	for i := range 2000 {
		s.job(inLine(i+1), 1, withGPUs(1))
	}
	s.writesIn(time.Minute, "no room")
	expect(t, "reason", s.status(inLine(2000)).Reason, schedulingv1alpha1.ReasonExceedsTeamMax)

	s.edit("running0", succeeded)
	s.start(inLine(1), false)
	for _, due := s.Head(); due; _, due = s.Head() {
		if attempt := s.Begin(s.now); attempt != nil {
			t.Fatalf("%s is planned although the ceiling is reached again", attempt.Gang.Name)
		}
	}
	// The gang that starts has its status cleared, and an Event.
	expect(t, "writes", s.writesIn(6*time.Minute, "no room"), 2)
}

func TestTurnsThatCrossCostFewWritesHoweverLongTheLineIs(t *testing.T) {
	writesFor := func(gangs int) int {
		s := newScript(t, "{reserveAfterSeconds: -1}")
		s.setGPUs(4000)
		s.run("running", 1, withGPUs(4))
		for i := range gangs {
			s.job(inLine(i+1), 1, withGPUs(1), limited(time.Duration(1+i%5)*time.Hour))
			s.now = s.now.Add(10 * time.Second)
		}
		s.writesIn(6*time.Minute, "no room")
		s.edit("running0", succeeded)
		return s.writesIn(6*time.Minute, "no room")
	}
	if writes := writesFor(2000); writes == 0 || writes > 60 {
		t.Errorf("the end of a job that moves 2,000 turns costs %d writes", writes)
	}
}

func TestGangThatHoldsRoomKeepsItAgainstAnEarlierTurnAlsoUnderANewLeader(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.job("holder", 1, withGPUs(1))
	s.fail(s.begin("holder"))
	s.wait(time.Minute)
	s.job("short", 1, withGPUs(1), limited(time.Minute))
	for range 2 {
		short := s.begin("short")
		expect(t, "holds in its way", len(short.Others), 1)
		short.Refuse(&plan.Decision{}, s.now)
		s.wait(time.Minute)
		s.effects()
		s.restart()
		s.fail(s.begin("holder"))
	}
}

func TestEvictedGangKeepsItsTurnAlsoUnderANewLeader(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.setGPUs(4)
	s.job("victim", 1, withGPUs(1), limited(time.Hour))
	s.start("victim", false)
	s.run("load", 1, withGPUs(3))
	s.wait(time.Minute)
	s.edit("victim0", preempted)
	s.remove("victim0")
	s.add("victim", 1, withGPUs(1), limited(time.Hour))
	for _, leader := range []string{"the first leader", "the next"} {
		attempt := s.begin("victim")
		expect(t, leader, attempt.Key.Turn.Sub(epoch), time.Hour)
		s.fail(attempt)
		s.wait(time.Minute)
		s.effects()
		s.restart()
		s.setGPUs(4)
	}
}

func TestNewLeaderKeepsTheGangsWithinThatWere(t *testing.T) {
	s := newScript(t, "")
	s.setTeam(3, 100)
	s.run("first", 1, withGPUs(1))
	s.wait(time.Minute)
	s.run("older", 1, withGPUs(3))
	s.wait(time.Minute)
	s.run("younger", 1, withGPUs(2))
	s.wait(time.Minute)
	s.edit("first0", succeeded)
	for range 2 {
		s.wait(time.Minute)
		s.wait(time.Minute)
		got := fmt.Sprint(s.status("first").Guarantee, s.status("older").Guarantee, s.status("younger").Guarantee)
		expect(t, "guarantees", got, fmt.Sprint(schedulingv1alpha1.GuaranteeOver, schedulingv1alpha1.GuaranteeWithin))
		s.restart()
		s.setTeam(3, 100)
	}
}
