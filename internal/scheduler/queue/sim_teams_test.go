package queue_test

// Who shares the toy cluster: namespaces, people and Teams, and what they do to each other.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	teams      = 2
	maxEntries = 2
	gpu        = corev1.ResourceName("nvidia.com/gpu")
	// noMax is more than the toy cluster could ever use.
	noMax = 1000
	// evictionRounds is far more rounds of evictions than the gangs need to find their places.
	evictionRounds = 25
)

var teamNames = [teams]string{"red", "blue"}

// tenants stay the same for a whole history.
type tenants struct {
	resource corev1.ResourceName
	// namespaces has that of each PodGroup.
	namespaces [podGroups]string
	users      []string
	hasTeams   bool
	// hasLimits is set if Teams may set run limits. Only the real planner knows of reservations.
	hasLimits, hasPromotions, hasReservations bool
}

func (w *world) chooseTenants() {
	w.args.MaxTurnDelaySeconds = new(pick[int32](w, 0, 150, 600, 600, 600))
	w.namespaces = pick(w, [][podGroups]string{{"p", "p", "p", "p"}, {"p", "p", "q", "q"}, {"p", "p", "q", "r"}, {"p", "p", "p", "q"}, {"p", "q", "r", "s"}}...)
	w.users = pick(w, []string{""}, []string{""}, []string{"", "ann", "bob"})
	w.resource = gpu
	w.hasTeams = !w.oneIn(3)
	if !w.hasTeams && w.oneIn(2) {
		w.resource = corev1.ResourceCPU
	}
	w.logf("namespaces %v, %s, turns within %v, nodes %v", w.namespaces, w.resource, w.maxDelay(), w.api.capacity)
	w.hasLimits = w.hasTeams && w.oneIn(3)
	w.hasPromotions = w.oneIn(3)
	w.hasReservations = w.real != nil && !w.oneIn(3)
	for range teams + 1 {
		w.changeTeam()
	}
	if w.hasReservations {
		w.changeCalendar()
	}
}

func (w *world) podGroupRef(i int) gang.Ref {
	return source.PodGroupRef(w.namespaces[i], podGroupNames[i])
}

func (w *world) gangGroupRef(i int) gang.Ref {
	return source.GangGroupRef(w.namespaces[i*podGroups/gangGroups], gangGroupNames[i])
}

func (w *world) groupsIn(namespace string) (groups []int) {
	for i := range podGroups {
		if w.namespaces[i] == namespace {
			groups = append(groups, i)
		}
	}
	return groups
}

// toyTeam is one version of a Team.
type toyTeam struct {
	name string
	// created counts the objects that are older.
	created      int
	namespaces   []string
	entries      []toyEntry
	reclaimAfter int32
	// defaultRun and maxRun are 0 if it does not set them.
	defaultRun, maxRun time.Duration
}

// toyEntry is about the GPUs on the nodes of a pool.
type toyEntry struct {
	pool            pool
	guaranteed, max int32
}

// selectsNodes is false for nil.
func (t *toyTeam) selectsNodes() bool {
	return t != nil && slices.ContainsFunc(t.entries, func(e toyEntry) bool { return e.pool != 0 })
}

// object returns nil for nil. Each Team also has no right at all to a device that no pod asks for and no node has.
func (t *toyTeam) object() *lockstepv1alpha1.Team {
	if t == nil {
		return nil
	}
	team := &lockstepv1alpha1.Team{ObjectMeta: newMeta(t.name, epoch.Add(time.Duration(t.created)*time.Second))}
	team.Spec.Namespaces = t.namespaces
	team.Spec.ReclaimAfterSeconds = &t.reclaimAfter
	if t.defaultRun > 0 {
		team.Spec.DefaultRunSeconds = new(int32(t.defaultRun / time.Second)) //nolint:gosec // Limits are short.
	}
	if t.maxRun > 0 {
		team.Spec.MaxRunSeconds = new(int32(t.maxRun / time.Second)) //nolint:gosec // Limits are short.
	}
	team.Spec.Devices = []lockstepv1alpha1.TeamDevices{{Resource: "example.com/other", Max: new(int32(0))}}
	for _, e := range t.entries {
		devices := lockstepv1alpha1.TeamDevices{Resource: string(gpu), Guaranteed: e.guaranteed}
		if e.pool != 0 {
			devices.NodeSelector = map[string]lockstepv1alpha1.LabelValue{e.pool.label(): ""}
		}
		if e.max != noMax {
			devices.Max = &e.max
		}
		team.Spec.Devices = append(team.Spec.Devices, devices)
	}
	return team
}

// changeTeam creates, edits, replaces or deletes a Team. Two may list one namespace, and guarantee more than there is.
func (w *world) changeTeam() {
	if !w.hasTeams {
		return
	}
	i := w.rand.IntN(teams)
	old := w.api.teams[i]
	if old != nil && w.oneIn(8) {
		w.api.teams[i] = nil
		w.logf("  API: no Team %s", old.name)
		return
	}
	w.api.ids++
	t := toyTeam{name: teamNames[i], created: w.api.ids, reclaimAfter: pick[int32](w, 0, 0, 30, 30, 120, -1)}
	t.namespaces = []string{w.namespaces[i*(podGroups-1)]}
	if other := pick(w, w.namespaces[:]...); other != t.namespaces[0] && w.oneIn(2) {
		t.namespaces = append(t.namespaces, other)
	}
	for _, selected := range pick(w, []pool{0}, []pool{0}, []pool{0}, []pool{0}, []pool{0b001}, []pool{0b110, 0}, []pool{0b011, 0b110}) {
		guaranteed := pick[int32](w, 0, 2, 2, 3, 4, 4, 20)
		t.entries = append(t.entries, toyEntry{selected, guaranteed, min(guaranteed+pick[int32](w, 0, 1, 2, noMax, noMax, noMax), noMax)})
	}
	if w.hasLimits {
		t.defaultRun = pick[time.Duration](w, 0, 40, 90) * time.Second
		t.maxRun = pick[time.Duration](w, 0, 90, 300) * time.Second
	}
	if old != nil && !w.oneIn(4) {
		t.created = old.created
		t.namespaces = pick(w, t.namespaces, old.namespaces, old.namespaces)
		t.entries = pick(w, t.entries, t.entries, old.entries)
	}
	w.api.teams[i] = &t
	w.logf("  API: Team %+v", t)
}

func (w *world) seeTeams() {
	for i, t := range w.api.teams {
		if w.seen.teams[i] != t {
			w.logf("  sees Team %s", teamNames[i])
			if t.setsLimits() || w.seen.teams[i].setsLimits() || w.seen.teams[1-i].setsLimits() {
				w.followLimits()
			}
			w.seen.teams[i] = t
			for _, p := range w.pods {
				p.guarantee = ""
			}
			w.state.Teams.Set(teamNames[i], share.TeamOf(t.object()), w.now)
		}
	}
}

// teamOf returns the oldest Team that lists a namespace, or nil.
func (w *world) teamOf(namespace string) (oldest *toyTeam) {
	for _, t := range w.seen.teams {
		if t != nil && slices.Contains(t.namespaces, namespace) && (oldest == nil || t.created < oldest.created) {
			oldest = t
		}
	}
	return oldest
}

// contend gives each PodGroup that has no pods a job, one after the other.
func (w *world) contend() {
	for _, group := range w.rand.Perm(podGroups) {
		if slices.ContainsFunc(w.api.pods, func(p *toyPod) bool { return p.group == group && !p.ended() }) {
			continue
		}
		pg := w.nextPodGroup(group)
		pg.Spec.MinMember = pick[int32](w, 1, 2, 2, 3)
		pg.Spec.ReserveAfterSeconds = pick(w, nil, new(int32(0)))
		w.api.podGroups[group] = pg
		w.logSpec(pg)
		p := w.randomPod(group)
		p.pool = 0
		for range pg.Spec.MinMember {
			w.create(p)
		}
		w.dawdle()
	}
}

// comeBack replaces each member that is evicted at once, and lets time pass, while no job ends. The evictions must end.
func (w *world) comeBack() {
	for quiet, rounds := 0, 0; quiet < 2 && !slices.ContainsFunc(w.gangs, w.needsMoreThanItsMembers); quiet++ {
		before := w.evicted
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(pick[time.Duration](w, 30, 130) * time.Second)
		w.step((*world).tick)
		w.step((*world).rest)
		if w.replaceVictims() || w.evicted > before {
			rounds++
			quiet = -1
		}
		w.require(rounds < evictionRounds, "no eviction loop: the evictions do not end")
	}
}

// needsMoreThanItsMembers is true of a gang that may evict for its minResources. Only the room of its members is held then,
// so the replacements of its victims can take the rest again and again.
func (w *world) needsMoreThanItsMembers(g *modelGang) bool {
	c := w.claim(g)
	return c != nil && c.size() > (&claim{members: c.all()}).size()
}

// replaceVictims reports whether there were any. Their replacements are tried each time that one of them has gone.
func (w *world) replaceVictims() bool {
	victims := slices.DeleteFunc(slices.Clone(w.api.pods), func(p *toyPod) bool { return !p.leaving || !p.preempted })
	for _, p := range victims {
		if p.group != none {
			next := p.successor()
			next.service = p.service
			w.create(next)
			w.reached[comebacks]++
		}
	}
	for _, p := range victims {
		p.gone = true
		w.write(p)
		w.step((*world).rest)
	}
	return len(victims) > 0
}
