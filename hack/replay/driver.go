package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

const (
	// patience is how long jobs may wait on an empty cluster, after the last submission, before the replay gives up.
	patience = day
)

// driver plays a trace through Lockstep. It does on one goroutine what package coscheduling, the API server,
// the kubelets and the jobs' controllers do between them.
type driver struct {
	timeline
	ctx       context.Context
	logger    klog.Logger
	templates templates
	recovery  recovery
	// realTimes puts the times of the reservations' file into the scheduler's messages.
	realTimes *strings.Replacer

	scheduler *host.Scheduler
	catalog   *source.Catalog
	queue     *queue.Queue
	host      *virtualHost
	loop      *loop.Loop

	// nodes are by their name, and cordons counts the windows for which each is cordoned now.
	nodes   map[string]*corev1.Node
	cordons map[string]int
	agenda  agenda

	// byGang holds the jobs that wait or run, and byJob the same by their index in the trace.
	byGang map[gang.Ref]*submission
	byJob  map[int]*submission
	// lastChange is when a job was last submitted or ended, or when a reservation ends if that is later.
	lastChange seconds
	outcome    outcome
	// rackOf is by the node's name, and is empty without racks.
	rackOf map[string]int
	spans  spans
}

// submission is a job's PodGroup and pods. An evicted job keeps its PodGroup, and gets new pods.
type submission struct {
	job  int
	gang gang.Ref
	progress
	// running is empty while the job waits.
	running []*corev1.Pod
	// whyWaiting is what the planner has said last.
	whyWaiting string
}

// newDriver returns a driver whose cluster is empty, just before the first submission.
func newDriver(ctx context.Context, t trace, o options) (*driver, error) {
	s, name, err := newScheduler(ctx, o.config)
	if err != nil {
		return nil, fmt.Errorf("configuration %s: %w", o.config, err)
	}
	catalog := source.NewCatalog(s.Args)
	d := &driver{
		timeline: timeline{jobs: t.jobs}, ctx: ctx, logger: klog.FromContext(ctx), templates: templates{t.cluster, name},
		recovery: o.recovery, realTimes: t.realTimes(), scheduler: s, catalog: catalog,
		nodes: map[string]*corev1.Node{}, cordons: map[string]int{},
		byGang: map[gang.Ref]*submission{}, byJob: map[int]*submission{},
		outcome: outcome{policy: "lockstep", runs: make([]run, len(t.jobs))},
		rackOf:  map[string]int{}, spans: spans{network: o.network},
	}
	config := queue.Config{Args: s.Args, Profiles: s.Profiles, Ranking: order.ByTurn, StoredRun: catalog.StoredRun, Seed: o.seed}
	d.host = &virtualHost{timeline: &d.timeline, cluster: s.Cluster, planner: placement.New(s.Cluster), allRetries: o.allRetries}
	d.loop = loop.New(config, catalog.SchedulerStatus, d.host)
	d.queue = d.loop.Queue
	d.addNodes(o.network)
	for _, team := range t.teams {
		d.queue.Teams.Set(team.Name, share.TeamOf(&team.Team), d.now.time())
	}
	return d, nil
}

func (d *driver) addNodes(n network) {
	add := func(labels map[string]string, i int) string {
		node := d.templates.node(i, labels)
		d.scheduler.Upstream().Cache.AddNode(d.logger, node)
		d.nodes[node.Name] = node
		d.queue.Nodes.Set(node.Name, node, d.now.time())
		return node.Name
	}
	if n.nodesPerRack == 0 {
		for i := range d.templates.nodes {
			add(nil, i)
		}
		return
	}
	for i, rack := range n.racksOf(d.templates.nodes) {
		d.rackOf[add(n.labels(d.scheduler.Args.TopologyLevels, rack), i)] = rack
	}
}

// play moves the clock from event to event, until the last job has ended.
func (d *driver) play() (outcome, error) {
	for !d.done() {
		next := min(d.next(), d.nextDeadline(), d.agenda.next())
		if d.next() == never && next > d.lastChange+patience {
			return outcome{}, d.stuck()
		}
		if err := d.step(next); err != nil {
			return outcome{}, fmt.Errorf("%d seconds into the trace: %w", d.now, err)
		}
	}
	return d.outcome, nil
}

func (d *driver) done() bool { return d.submitted == len(d.jobs) && len(d.byJob) == 0 }

// nextDeadline returns the next second in which the queue has something to do by itself, or never.
func (d *driver) nextDeadline() seconds {
	deadline := d.queue.NextDeadline()
	if deadline.IsZero() {
		return never
	}
	return max(secondOf(deadline), d.now+1)
}

func (d *driver) stuck() error {
	first := d.byJob[slices.Min(slices.Collect(maps.Keys(d.byJob)))]
	j := d.jobs[first.job]
	return fmt.Errorf("with these settings, %d jobs never start although the cluster is empty; the first has %d pods of %d GPUs: %s",
		len(d.byJob), j.pods, j.gpus, d.realTimes.Replace(first.whyWaiting))
}

// step does all that happens in one second: the administrator acts, jobs end, jobs arrive, deadlines pass, and every gang that is due is tried.
func (d *driver) step(now seconds) error {
	ended, submitted := d.advance(now)
	d.agenda.runUntil(now)
	for _, i := range ended {
		if err := d.end(d.byJob[i]); err != nil {
			return err
		}
	}
	for _, i := range submitted {
		d.submit(i)
	}
	d.loop.Tick(now.time())
	for {
		if err := d.evict(d.loop.TakeEffects(now.time()).Evictions); err != nil {
			return err
		}
		if _, due := d.queue.Head(); !due {
			return nil
		}
		if err := d.try(); err != nil {
			return err
		}
	}
}

func (d *driver) submit(i int) {
	group := d.templates.group(i, d.jobs[i], d.now)
	s := &submission{job: i, gang: source.PodGroupRef(group.Namespace, group.Name), progress: progress{left: d.jobs[i].runTime()}}
	d.byGang[s.gang] = s
	d.byJob[i] = s
	d.lastChange = max(d.lastChange, d.now)
	d.queue.Gangs.Set(d.catalog.SetPodGroup(s.gang, group), d.now.time())
	d.createPods(s)
}

func (d *driver) createPods(s *submission) {
	for _, pod := range d.templates.pods(d.jobs[s.job], s, d.now) {
		d.queue.Pods.Set(pod, d.now.time())
	}
}

// try plans the first gang, and starts it or puts it to sleep.
func (d *driver) try() error {
	attempt := d.loop.Plan(d.ctx)
	if attempt == nil {
		return nil
	}
	s := d.byGang[attempt.Gang.Ref]
	switch attempt.Act() {
	case loop.Failed:
		return fmt.Errorf("plan %s: %w", attempt.Gang, attempt.Err)
	case loop.Committed:
		if cause := attempt.Finish(loop.Cycles{AllReserved: true}); cause != "" {
			return fmt.Errorf("start %s: %s", attempt.Gang, cause)
		}
		return d.bind(s, attempt.Members())
	default:
		s.whyWaiting = attempt.Decision.Message
		return nil
	}
}

// observe shows a change of the cache to the sleeping gangs.
func (d *driver) observe(event hints.ClusterEvent) {
	d.loop.Observe(loop.ChangeOf(d.logger, d.scheduler.Hints, event), d.now.time())
}

// bind shows each pod running on its node, in the scheduler's order: to the queue, the cache, and the sleeping gangs.
func (d *driver) bind(s *submission, slots []plan.Slot) error {
	length := s.nextRun()
	for _, slot := range slots {
		pod := runningOn(slot.Limit.Applied(slot.Pod), slot.Node, d.now)
		if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil {
			length = min(length, seconds(*limit))
		}
		s.running = append(s.running, pod)
		d.queue.Pods.Set(pod, d.now.time())
		if err := d.scheduler.Upstream().Cache.AddPod(d.logger, pod); err != nil {
			return err
		}
		d.observe(hints.ClusterEvent{Type: framework.EventAssignedPodAdd, New: pod})
	}
	if len(d.rackOf) > 0 {
		racks := make([]int, len(slots))
		for _, slot := range slots {
			racks[workload.IndexOf(slot.Pod)] = d.rackOf[slot.Node]
		}
		d.spans.add(d.templates.cluster, d.jobs[s.job], racks)
	}
	d.outcome.runs[s.job] = d.started(s.job, length)
	return nil
}

// stop frees a running job's room, and deletes its pods. ended returns the last version of a pod.
func (d *driver) stop(s *submission, ended func(*corev1.Pod) *corev1.Pod) error {
	ran := run{job: s.job, start: d.outcome.runs[s.job].start, end: d.now}
	for _, pod := range s.running {
		d.outcome.stays = append(d.outcome.stays, stay{ran, pod.Spec.NodeName})
		d.queue.Pods.Set(ended(pod), d.now.time())
		if err := d.scheduler.Upstream().Cache.RemovePod(d.logger, pod); err != nil {
			return err
		}
		d.observe(hints.PodGone(pod))
	}
	for _, pod := range s.running {
		d.queue.Pods.Delete(ended(pod), d.now.time())
	}
	s.running = nil
	return nil
}

// end deletes the objects of a job that has done its work. Its pods succeed first, or the queue would hold
// their room for replacements.
func (d *driver) end(s *submission) error {
	if err := d.stop(s, succeeded); err != nil {
		return err
	}
	d.queue.Gangs.Set(d.catalog.SetPodGroup(s.gang, nil), d.now.time())
	delete(d.byGang, s.gang)
	delete(d.byJob, s.job)
	d.lastChange = max(d.lastChange, d.now)
	return nil
}

// evict stops each job that has a victim, and gives it new pods for the work that it has left.
func (d *driver) evict(evictions []queue.Eviction) error {
	for _, eviction := range evictions {
		for _, victim := range eviction.Victims {
			ref, _ := source.GroupOf(victim)
			s := d.byGang[ref]
			if s == nil || len(s.running) == 0 {
				// The job has ended, or was stopped for an earlier victim.
				continue
			}
			if err := d.stop(s, func(pod *corev1.Pod) *corev1.Pod { return preempted(pod, d.now) }); err != nil {
				return err
			}
			start := d.outcome.runs[s.job].start
			d.ends.remove(s.job)
			d.outcome.evicted = append(d.outcome.evicted, run{job: s.job, start: start, end: d.now})
			s.progress = d.recovery.after(s.progress, d.now-start)
			d.createPods(s)
		}
	}
	return nil
}
