package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// story plays a history on one node of 8 GPUs to the rules of eviction.
type story struct {
	evictions *evictions
	restarts  *restarts
	now       time.Time
	groups    map[string]*schedulingv1alpha1.PodGroup
	pods      map[string]*corev1.Pod
}

func newStory() *story {
	e := newEvictions(newReport())
	return &story{e, newRestarts(e.report, e.history), time.Unix(1e9, 0), map[string]*schedulingv1alpha1.PodGroup{}, map[string]*corev1.Pod{}}
}

// submit creates a gang of two, or new members for it. Each edit is applied to both.
func (s *story) submit(name string, gpus int64, edits ...func(*schedulingv1alpha1.PodGroup, *corev1.Pod)) {
	s.submitMany(name, 2, gpus, edits...)
}

func (s *story) submitMany(name string, members int32, gpus int64, edits ...func(*schedulingv1alpha1.PodGroup, *corev1.Pod)) {
	j, group := evenGang(name, members, gpus)
	j.label()
	group.UID = types.UID("uid of " + name)
	s.groups[name] = group
	s.evictions.history.noteObject(group)
	for _, pod := range j.pods() {
		pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint(pod.Name, s.now)), metav1.NewTime(s.now)
		for _, edit := range edits {
			edit(group, pod)
		}
		s.pods[pod.Name] = pod
		s.change(pod.Name, func(*corev1.Pod) {})
	}
}

// replace creates a member of 2 GPUs again.
func (s *story) replace(name string) {
	job := name[:strings.LastIndex(name, "-")]
	pod := testcluster.Member(namespace, name, job, 2)
	pod.Labels[jobLabel], pod.UID, pod.CreationTimestamp = job, types.UID(fmt.Sprint("new ", name, s.now)), metav1.NewTime(s.now)
	s.pods[name] = pod
	s.change(name, func(*corev1.Pod) {})
}

func promises(seconds int32) func(*schedulingv1alpha1.PodGroup, *corev1.Pod) {
	return func(group *schedulingv1alpha1.PodGroup, _ *corev1.Pod) { group.Spec.ExpectedRunSeconds = &seconds }
}

func deadline(seconds int64) func(*schedulingv1alpha1.PodGroup, *corev1.Pod) {
	return func(_ *schedulingv1alpha1.PodGroup, pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = &seconds }
}

func urgent(_ *schedulingv1alpha1.PodGroup, pod *corev1.Pod) { pod.Spec.Priority = new(int32(1)) }

// change edits each pod whose name begins with prefix. One that is deleted goes at once, unless it is slow to stop.
func (s *story) change(prefix string, edit func(*corev1.Pod)) {
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		pod := s.pods[name].DeepCopy()
		edit(pod)
		s.pods[name] = pod
		_, slow := pod.Annotations[kubelet.SlowToStop]
		gone := pod.DeletionTimestamp != nil && !slow
		if gone {
			delete(s.pods, name)
		}
		s.evictions.history.noteObject(pod)
		s.evictions.changed(pod, gone, s.now)
		s.restarts.changed(pod, gone, s.now)
	}
}

func (s *story) start(prefix string) {
	s.change(prefix, func(pod *corev1.Pod) {
		pod.Spec.NodeName = "a"
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(s.now)}}
	})
}

func (s *story) remove(prefix string) {
	s.change(prefix, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(s.now)) })
}

// evict is always for the gang called holder.
func (s *story) evict(prefix string) {
	s.evictSaying(prefix, "evicted for a PodGroup of another namespace (UID uid of holder), which lent its room only until the promised end")
}

func (s *story) evictSaying(prefix, message string) {
	s.change(prefix, func(pod *corev1.Pod) {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Reason: corev1.PodReasonPreemptionByScheduler, Message: message,
		})
	})
	s.remove(prefix)
}

func (s *story) nominate(prefix string) {
	s.change(prefix, func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "a" })
}

func (s *story) world() *world {
	objects := []metav1.Object{testcluster.Node("a", 8, nil)}
	for _, group := range s.groups {
		objects = append(objects, group)
	}
	for _, pod := range s.pods {
		objects = append(objects, pod)
	}
	return s.evictions.history.recall(newWorld(objects...))
}

func (s *story) pass(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.now = s.now.Add(time.Second) {
		s.evictions.review(s.world(), s.now)
		s.restarts.review(s.world(), s.now)
	}
}

// run submits the gang called victim, and lets it run for ten seconds.
func (s *story) run(edits ...func(*schedulingv1alpha1.PodGroup, *corev1.Pod)) {
	s.submit("victim", 2, edits...)
	s.start("victim")
	s.pass(10 * time.Second)
}

// borrow is run, in room that is held for the gang called holder.
func (s *story) borrow(edits ...func(*schedulingv1alpha1.PodGroup, *corev1.Pod)) {
	s.borrowFrom("holder")
	s.run(edits...)
}

// borrowFrom is the Event for a loan on a promise.
func (s *story) borrowFrom(lender string) {
	s.evictions.history.of("victim").loans.Insert(loan{lender: lender, at: s.now, promised: true})
}

// listLoan has the holder's status list one pod.
func (s *story) listLoan(pod string, until time.Time) {
	s.groups["holder"].Status.Scheduler = &schedulingv1alpha1.SchedulerStatus{Loans: []schedulingv1alpha1.Loan{
		{Borrower: schedulingv1alpha1.Reference{Kind: "Pod", UID: s.pods[pod].UID}, Until: metav1.NewTime(until)},
	}}
	s.pass(time.Second)
}

// deadlock leaves two gangs half started for the given time, and then evicts one.
func (s *story) deadlock(d time.Duration) {
	s.submit("holder", 4)
	s.submit("victim", 4)
	s.start("holder-0")
	s.start("victim-0")
	s.pass(d)
	s.evictSaying("victim-0", "evicted for PodGroup amber/holder, because both gangs lack members and have waited for each other's room for maxHoldSeconds")
}

// tell plays each history, and expects exactly the given count to rise, or none.
func tell(t *testing.T, want count, histories map[string]func(*story)) {
	t.Helper()
	for name, play := range histories {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			play(s)
			s.pass(2 * evictionTime)
			totals := s.evictions.report.totals
			if want == "" && len(totals) > 0 || want != "" && (len(totals) != 1 || totals[want] == 0) {
				t.Errorf("the counts are %v, want only %q", totals, want)
			}
		})
	}
}

func TestRightfulEvictionsDoNotCount(t *testing.T) {
	tell(t, "", map[string]func(*story){
		"by priority":      func(s *story) { s.run(); s.submit("holder", 4, urgent); s.evict("victim") },
		"past its promise": func(s *story) { s.submit("holder", 4); s.borrow(promises(10)); s.evict("victim") },
		"past its deadline": func(s *story) {
			s.submit("holder", 4)
			s.borrow(deadline(10))
			s.pass(10 * time.Second)
			s.evict("victim")
		},
		"to end a deadlock":    func(s *story) { s.deadlock(maxHold) },
		"of a higher priority": func(s *story) { s.submit("holder", 4); s.borrow(promises(1), urgent); s.evict("victim") },
		"a loan that only the status shows": func(s *story) {
			s.submit("holder", 4)
			s.run(promises(10))
			s.listLoan("victim-0", s.now)
			s.evict("victim")
		},
		"a surplus member": func(s *story) {
			s.run(func(group *schedulingv1alpha1.PodGroup, _ *corev1.Pod) { group.Spec.MinMember = 1 })
			s.submit("holder", 3, urgent)
			s.evict("victim-1")
		},
		"finished by the next leader": func(s *story) {
			s.run()
			s.submit("holder", 4, urgent)
			s.evict("victim-0")
			s.pass(evictionTime / 2)
			s.evict("victim-1")
		},
		"with a nomination": func(s *story) { s.run(); s.submit("holder", 4, urgent); s.nominate("holder"); s.evict("victim") },
		"a nomination for pods that leave anyway": func(s *story) {
			s.run()
			s.submit("holder", 4, urgent)
			s.remove("victim")
			s.nominate("holder")
		},
	})
}

func TestAnEvictionNeedsPriorityOrABrokenLoan(t *testing.T) {
	tell(t, unjust, map[string]func(*story){
		"no promise":                     func(s *story) { s.submit("holder", 4); s.borrow(); s.evict("victim") },
		"it is late, but never borrowed": func(s *story) { s.submit("holder", 4); s.run(promises(1)); s.evict("victim") },
		"it borrowed from another": func(s *story) {
			s.submit("holder", 4)
			s.borrowFrom("other")
			s.run(promises(1))
			s.evict("victim")
		},
		"only its last run borrowed": func(s *story) {
			s.submit("holder", 4)
			s.borrow(promises(1))
			s.remove("victim")
			s.run(promises(1))
			s.evict("victim")
		},
		"the promise is not due":     func(s *story) { s.submit("holder", 4); s.borrow(promises(15)); s.evict("victim") },
		"the deadline is not due":    func(s *story) { s.submit("holder", 4); s.borrow(deadline(15)); s.evict("victim") },
		"the kubelet still has time": func(s *story) { s.submit("holder", 4); s.borrow(deadline(5)); s.evict("victim") },
		"the deadlock is too young":  func(s *story) { s.deadlock(maxHold / 2) },
		"the loan was not on a promise": func(s *story) {
			s.submit("holder", 4)
			s.run(promises(1))
			s.listLoan("victim-0", time.Time{})
			s.evict("victim")
		},
		"the member that borrowed has gone": func(s *story) {
			s.submit("holder", 4)
			s.run(promises(1))
			s.listLoan("victim-0", s.now)
			s.remove("victim-0")
			s.pass(2 * lossMemory)
			s.evict("victim")
		},
		"an overstayer is told of a priority": func(s *story) {
			s.submit("holder", 4)
			s.borrow(promises(1))
			s.evictSaying("victim", "evicted for PodGroup amber/holder, which has a higher priority")
		},
		"it started before the wait": func(s *story) { s.borrow(promises(1)); s.submit("holder", 4); s.evict("victim") },
		"only its last run was late": func(s *story) {
			s.submit("holder", 4)
			s.borrow(promises(15))
			s.remove("victim")
			s.borrow(promises(15))
			s.evict("victim")
		},
		"the preemptor has gone": func(s *story) {
			s.submit("holder", 4, urgent)
			s.remove("holder")
			s.run()
			s.pass(evictionTime)
			s.evict("victim")
		},
	})
}

func TestVictimsGoWhole(t *testing.T) {
	tell(t, halfEvicted, map[string]func(*story){
		"preempted":  func(s *story) { s.run(); s.submit("holder", 3, urgent); s.evict("victim-0") },
		"overstayed": func(s *story) { s.submit("holder", 3); s.borrow(promises(1)); s.evict("victim-0") },
	})
}

func TestTheMinimumIsByPriorityThenIndexThenAge(t *testing.T) {
	// Each trait is given to both members, and makes victim-1 the minimum. A weaker one says the opposite.
	type trait func(pod *corev1.Pod, first bool)
	rank := map[bool]int{true: 0, false: 1}
	byPriority := func(pod *corev1.Pod, first bool) { pod.Spec.Priority = new(map[bool]int32{true: 0, false: -1}[first]) }
	byIndex := func(pod *corev1.Pod, first bool) {
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(rank[first])
	}
	byAge := func(pod *corev1.Pod, first bool) {
		pod.CreationTimestamp.Time = pod.CreationTimestamp.Add(time.Duration(rank[first]-1) * time.Second)
	}
	for evicted, want := range map[string]count{"victim-0": "", "victim-1": wrongSurplus} {
		play := func(strong, weak trait) func(*story) {
			return func(s *story) {
				s.run(func(group *schedulingv1alpha1.PodGroup, pod *corev1.Pod) {
					group.Spec.MinMember = 1
					strong(pod, pod.Name == "victim-1")
					weak(pod, pod.Name != "victim-1")
				})
				s.submit("holder", 3, urgent)
				s.evict(evicted)
			}
		}
		tell(t, want, map[string]func(*story){
			"priority, " + evicted: play(byPriority, byIndex),
			"index, " + evicted:    play(byIndex, byAge),
			"age, " + evicted:      play(byAge, func(*corev1.Pod, bool) {}),
		})
	}
}

func TestVictimsDoNotGoInVain(t *testing.T) {
	tell(t, inVain, map[string]func(*story){
		"too large": func(s *story) { s.run(); s.submit("holder", 5, urgent); s.evict("victim") },
		"another is in the way too": func(s *story) {
			s.submit("other", 1)
			s.start("other")
			s.submit("holder", 4)
			s.borrow(promises(1))
			s.evict("victim")
		},
	})
}

func TestANominationNeedsAVictim(t *testing.T) {
	tell(t, misnominated, map[string]func(*story){
		"nobody leaves":   func(s *story) { s.run(); s.submit("holder", 4, urgent); s.nominate("holder-0") },
		"an equal leaves": func(s *story) { s.run(); s.submit("holder", 4); s.remove("victim"); s.nominate("holder-0") },
	})
}
