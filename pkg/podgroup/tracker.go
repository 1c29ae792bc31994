package podgroup

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/runs"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// memberTracker sees every version of every member, in order, which a reconcile does not: by the time that
// runs, a pod may have succeeded and gone. It keeps members and groups itself, since an informer's store runs
// ahead of its handlers. Each method that takes a watch event returns the gangs whose status may have to change.
type memberTracker struct {
	mu      sync.Mutex
	catalog *source.Catalog
	records map[gang.Ref]*record
	nodes   nodeIndex
	maxHold time.Duration
	// journals has one for each gang.
	journals map[gang.Ref]*journal
	claims   *runs.Claims
}

// record belongs to the PodGroup of one name. It exists while that or one of its members does.
type record struct {
	members gang.Members
	facts   map[types.UID]runs.Facts
	history
}

func newMemberTracker(args *configv1.LockstepArgs) *memberTracker {
	return &memberTracker{
		catalog:  source.NewCatalog(args),
		records:  map[gang.Ref]*record{},
		nodes:    newNodeIndex(),
		maxHold:  time.Duration(*args.MaxHoldSeconds) * time.Second,
		journals: map[gang.Ref]*journal{},
		claims:   runs.NewClaims(),
	}
}

// setMember takes a new member, or a new version of one.
func (t *memberTracker) setMember(m *gang.Member, facts runs.Facts, now time.Time) gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetStoppedRun(m.Group)
	g := t.gang(t.catalog.GangOf(m.Group))
	r := t.records[m.Group]
	was := r.members.Get(m.UID)
	wasRunning := g.Running()
	facts = facts.WithPreemptor(t.uidOf)
	t.noteChange(g, r.member(m.UID), runs.Member{Member: m, Facts: facts}, now)
	r.facts[m.UID] = facts
	g.SetMember(m)
	t.nodes.count(m, 1)
	t.nodes.count(was, -1)
	if g.Running() && !wasRunning {
		// A gang that starts, or starts again, has lost nothing yet.
		for _, group := range g.Groups {
			t.records[group.Ref].history = history{}
		}
	}
	if was == nil && wasRunning {
		r.noteLate(m)
	}
	r.follow(was, m, g, now)
	return g.Root.Ref
}

// follow takes in a member's change from was, which is nil for a new one.
func (r *record) follow(was, m *gang.Member, g gang.Gang, now time.Time) {
	wasBound := was != nil && was.State == gang.Bound
	counts := m.State == gang.Bound || m.State == gang.Succeeded
	hadNode := was != nil && was.Node != ""
	switch {
	case wasBound && !counts:
		r.depart(m, specOf(g, m.Group), now)
	case counts && !hadNode:
		r.arrive(m)
	case was != nil && was.Phase != m.Phase && m.CompletedWhileDeleted():
		r.complete(m)
	}
}

// deleteMember takes a pod that is no longer a member of the group that it named.
func (t *memberTracker) deleteMember(m *gang.Member, now time.Time) gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.gang(t.catalog.GangOf(m.Group))
	r := t.records[m.Group]
	was := r.members.Get(m.UID)
	switch {
	case was == nil:
	case was.State == gang.Bound:
		r.depart(nil, specOf(g, m.Group), now)
	case was.State == gang.Failed, r.members.Stopping(m.UID):
		r.goneAt = now
	}
	t.nodes.count(was, -1)
	t.noteChange(g, r.member(m.UID), runs.Member{}, now)
	delete(r.facts, m.UID)
	r.late.Delete(m.UID)
	r.members.Delete(m.UID)
	g.NoteMinimum()
	t.prune(m.Group)
	return g.Root.Ref
}

// setOutage takes what is wrong with a node now, which is "" if nothing is.
func (t *memberTracker) setOutage(node, outage string) (gangs []gang.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, group := range t.nodes.setOutage(node, outage) {
		gangs = append(gangs, t.catalog.GangOf(group).Root.Ref)
	}
	return gangs
}

// setPodGroup takes nil for one that is gone.
func (t *memberTracker) setPodGroup(ref gang.Ref, pg *schedulingv1alpha1.PodGroup, now time.Time) []gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetIfResumed(ref, pg)
	createdOrDeleted := pg == nil || t.catalog.PodGroup(ref) == nil
	if r := t.records[ref]; r != nil && createdOrDeleted {
		// What a PodGroup has lost is not held against the next of that name.
		r.history = history{}
	}
	changes := t.catalog.SetPodGroup(ref, freshPodGroup(pg))
	g := t.gang(t.catalog.GangOf(ref))
	g.NoteMinimum()
	if createdOrDeleted {
		g.Adopt()
	}
	t.followDefinitions(changes, now)
	t.prune(ref)
	return gangsOf(changes, t.catalog.GangOf(ref).Root.Ref)
}

// setGangGroup takes nil for one that is gone.
func (t *memberTracker) setGangGroup(ref gang.Ref, gg *lockstepv1alpha1.GangGroup, now time.Time) []gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes := t.catalog.SetGangGroup(ref, freshGangGroup(gg))
	t.followDefinitions(changes, now)
	return gangsOf(changes, ref)
}

// setTemplate takes nil for one that is gone.
func (t *memberTracker) setTemplate(name types.NamespacedName, template *lockstepv1alpha1.GangTemplate) []gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	return gangsOf(t.catalog.SetTemplate(name, template))
}

func (t *memberTracker) setTemplateChoice(pod types.UID, choice source.TemplateChoice) []gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	return gangsOf(t.catalog.SetTemplateChoice(pod, choice))
}

// gangsOf adds to refs the gangs that have changed. A group passes its own, so that a status which someone else has overwritten is put right.
func gangsOf(changes []gang.Change, refs ...gang.Ref) []gang.Ref {
	for _, change := range changes {
		refs = append(refs, change.Gang)
	}
	return refs
}

func (t *memberTracker) gangs() []gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.catalog.Gangs()
}

// restoreFromStatus takes over from the previous controller, once the existing groups and members are known.
func (t *memberTracker) restoreFromStatus(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ref := range t.catalog.Gangs() {
		g := t.gang(t.catalog.Gang(ref))
		g.RestoreRun(t.catalog.StoredRun)
		observed := t.newObservedGang(g)
		for _, group := range observed.groups {
			t.records[group.Ref].history = observed.restoredHistory(group, now)
		}
		t.restoreJournal(g, now)
	}
}

// observe returns the named gang as it is now, or nil if there is none. It first closes the losses that are made good or void.
func (t *memberTracker) observe(ref gang.Ref, now time.Time) *observedGang {
	t.mu.Lock()
	defer t.mu.Unlock()
	definition := t.catalog.Gang(ref)
	if definition == nil {
		return nil
	}
	g := t.gang(definition)
	g.NoteMinimum()
	for _, group := range g.Groups {
		if r := t.records[group.Ref]; r.lost > 0 || r.deletion != nil {
			r.review(specOf(g, group.Ref))
			if group.Started() >= group.Minimum() {
				r.resetLoss()
			}
		}
	}
	t.journals[ref].Settle(t.termsOf(g), now)
	observed := t.newObservedGang(gang.New(definition, func(group gang.Ref) *gang.Members { return t.records[group].members.Clone() }))
	observed.runs, observed.runEndsAt = t.runsOf(observed)
	return observed
}

func (t *memberTracker) newObservedGang(g gang.Gang) *observedGang {
	observed := &observedGang{gang: g, quorum: g.Quorum(), gangGroup: t.catalog.GangGroup(g.Root.Ref), maxHold: t.maxHold}
	if status, _ := t.catalog.SchedulerStatus(g.Root.Ref); status != nil {
		observed.scheduler = *status
	}
	for i, group := range g.Groups {
		observed.groups = append(observed.groups, &observedGroup{
			Group: group, quorum: observed.quorum.Groups[i], history: t.records[group.Ref].history, podGroup: t.catalog.PodGroup(group.Ref),
			template: t.catalog.TemplateOf(group.Ref), outages: t.nodes.outagesUnder(group.Members),
		})
	}
	return observed
}

func (t *memberTracker) beginDeletion(observed *observedGang, d *gangDeletion) {
	t.editHistories(observed, func(h *history) {
		h.deletion = d
		h.deleting = true
	})
}

// endDeletion gives members that were bound in the meantime the full time to be joined by the rest.
func (t *memberTracker) endDeletion(observed *observedGang, d *gangDeletion, now time.Time) {
	t.editHistories(observed, func(h *history) {
		h.lostAt = now
		h.deleting = false
		if h.lost > 0 {
			h.cause = d.cause
		}
	})
}

func (t *memberTracker) editHistories(observed *observedGang, edit func(*history)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, group := range observed.groups {
		if r := t.records[group.Ref]; r != nil {
			edit(&r.history)
		}
	}
}

// gang joins a definition with the members as they are, and makes the records that it lacks.
func (t *memberTracker) gang(definition *gang.Definition) gang.Gang {
	return gang.New(definition, func(group gang.Ref) *gang.Members {
		if t.records[group] == nil {
			t.records[group] = &record{facts: map[types.UID]runs.Facts{}}
		}
		return &t.records[group].members
	})
}

func (t *memberTracker) prune(group gang.Ref) {
	if r := t.records[group]; r != nil && r.members.Len() == 0 && t.catalog.PodGroup(group) == nil {
		delete(t.records, group)
	}
}
