// Package history makes up what the users of one small pool of nodes do, and plays it against a cluster.
package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Length is the time within which every step of a history is due, those that mend a node included.
const Length = 50 * time.Second

// History is a pool of nodes, two tenants, their Teams and workloads, and what happens to them. Its seed and its name fix all of that.
type History struct {
	// Name is also the pool's.
	Name    string
	Pool    Pool
	Tenants []*Tenant
	// Teams are those that exist at first.
	Teams     []*Team
	Workloads []*Workload
	Steps     []Step
}

// Step is one thing that a user, an administrator or a machine does.
type Step struct {
	At     time.Duration
	Action Action
	// A step is about a workload, a Team, a reservation or some nodes.
	Workload    *Workload
	Team        *Team
	Reservation *Reservation
	Nodes       []string
	// Number is the new size, or picks a pod.
	Number int
}

// New makes up the history with a number, in a round.
func New(seed uint64, round, number int) *History {
	d := &dice{rand.New(rand.NewPCG(seed, uint64(round)<<32|uint64(number))), map[string]float64{}} //nolint:gosec // It has to be repeatable.
	h := &History{Name: Name(round, number)}
	h.Pool = newPool(d, h.Name)
	h.Tenants = newTenants(d, h.Pool)
	h.Teams = newTeams(d, h.Pool, h.Tenants)
	kinds := append(few(d, Job, Job, StatefulSet, StatefulSet, Deployment, Pod, Elastic, Stages), Job)
	for i := range d.between(4, 8) {
		// The first workloads find room, and the others come into a busy pool.
		at := d.time(0, 35*time.Second)
		if i < 2 {
			at = d.time(0, 2*time.Second)
		}
		h.submit(d, pick(d, kinds...), h.tenantOf(d, i < 2), at)
	}
	chosen := append(few(d, workloadDisturbances...), pick(d, nodeDisturbances...), pick(d, workloadDisturbances...))
	for range d.between(1, 10) {
		h.disturb(d, pick(d, chosen...))
	}
	if h.Teams != nil && d.enabled("changes of Teams") {
		for range d.between(1, 3) {
			h.disturbTeams(d)
		}
	}
	if d.enabled("reservations") {
		for number := range pick(d, 1, 1, 2, 3) {
			h.reserve(d, number)
		}
	}
	if d.uses("promotions") {
		for range d.between(1, 2) {
			h.promote(d)
		}
	}
	slices.SortStableFunc(h.Steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return h
}

// Name returns what a history is called.
func Name(round, number int) string { return fmt.Sprintf("r%dh%02d", round, number) }

// tenantOf picks whose a workload is. A guest has the first ones, and few of the others.
func (h *History) tenantOf(d *dice, first bool) *Tenant {
	switch {
	case !h.Tenants[0].Guest:
		return pick(d, h.Tenants...)
	case first, d.IntN(4) == 0:
		return h.Tenants[0]
	}
	return h.Tenants[1]
}

func (h *History) submit(d *dice, kind Kind, tenant *Tenant, at time.Duration) {
	w := newWorkload(d, fmt.Sprintf("%s-%c", tenant.Name, 'a'+len(h.Workloads)), kind, tenant, h.Pool)
	w.submitted = at
	h.Workloads = append(h.Workloads, w)
	h.Steps = append(h.Steps, Step{At: at, Action: Submit, Workload: w})
	if w.Kind == Stages {
		h.Steps = append(h.Steps, Step{At: at + d.time(0, 14*time.Second), Action: SubmitRest, Workload: w})
	}
}

// disturb adds a disturbance, and the step that ends it.
func (h *History) disturb(d *dice, disturbance disturbance) {
	step := Step{At: d.time(4*time.Second, 42*time.Second), Action: disturbance.begin, Number: d.between(1, 6)}
	if disturbance.kinds == nil {
		step.Nodes = h.Pool.someNodes(d)
	} else {
		candidates := slices.DeleteFunc(slices.Clone(h.Workloads), func(w *Workload) bool {
			return w.submitted+time.Second > step.At || !slices.Contains(disturbance.kinds, w.Kind)
		})
		if len(candidates) == 0 {
			return
		}
		// The first ones are more likely to run.
		step.Workload = candidates[min(d.IntN(len(candidates)), pick(d, 0, 0, 1, len(candidates)))]
	}
	h.Steps = append(h.Steps, step)
	if disturbance.end != "" {
		step.Action = disturbance.end
		step.At = min(step.At+d.time(2*time.Second, 40*time.Second), Length)
		h.Steps = append(h.Steps, step)
	}
}

// promote adds a step that promotes one of the later workloads, which are likely to wait.
func (h *History) promote(d *dice) {
	if w := pick(d, h.Workloads[2:]...); w.Kind != Pod {
		h.Steps = append(h.Steps, Step{At: w.submitted + d.time(time.Second, 10*time.Second), Action: Promote, Workload: w})
	}
}

// Until tells the history up to a time.
func (h *History) Until(end time.Duration) string {
	var b strings.Builder
	fmt.Fprintf(&b, "          %s\n          %s\n", fields(h.Pool), fields(h.Tenants))
	for _, team := range h.Teams {
		fmt.Fprintf(&b, "          Team %s\n", fields(team))
	}
	for _, step := range h.Steps {
		if step.At <= end {
			fmt.Fprintf(&b, "  %5.1f s %s\n", step.At.Seconds(), step)
		}
	}
	return b.String()
}

func (s Step) String() string {
	switch {
	case s.Action == Submit:
		return "submit " + fields(s.Workload)
	case s.Action == Scale:
		return fmt.Sprintf("scale %s to %d", s.Workload.Name, s.Number)
	case s.Action == ApplyTeam:
		return fmt.Sprintf("%s %s", s.Action, fields(s.Team))
	case s.Team != nil:
		return fmt.Sprintf("%s %s", s.Action, s.Team.Name)
	case s.Action == ApplyReservation:
		return fmt.Sprintf("%s %s", s.Action, fields(s.Reservation))
	case s.Reservation != nil:
		return fmt.Sprintf("%s %s", s.Action, s.Reservation.Name)
	case s.Workload != nil:
		return fmt.Sprintf("%s %s", s.Action, s.Workload.Name)
	}
	return fmt.Sprintf("%s %s", s.Action, strings.Join(s.Nodes, ", "))
}

// Workload returns nil if there is none of that name.
func (h *History) Workload(name string) *Workload {
	if i := slices.IndexFunc(h.Workloads, func(w *Workload) bool { return w.Name == name }); i >= 0 {
		return h.Workloads[i]
	}
	return nil
}

// fields tells those of a value that are set.
func fields[T Pool | []*Tenant | *Team | *Reservation | *Workload](value T) string {
	// These types have nothing that JSON could not take.
	text, _ := json.Marshal(value)
	return strings.NewReplacer(`"`, "", ",", ", ", ":true", "", ":", ": ").Replace(string(text))
}

// Action is what a step does, in the words in which a history is told.
type Action string

// These are done to workloads.
const (
	Submit         Action = "submit"
	SubmitRest     Action = "submit the later Job of"
	Scale          Action = "scale"
	Update         Action = "update"
	Suspend        Action = "suspend"
	Resume         Action = "resume"
	Delete         Action = "delete"
	CrashPod       Action = "crash a pod of"
	DeletePod      Action = "delete a pod of"
	RecreateGroups Action = "delete and create again the groups of"
	Promote        Action = "promote"

	// These are done to Teams.
	ApplyTeam  Action = "create or edit Team"
	DeleteTeam Action = "delete Team"

	// These are done to NodeReservations.
	ApplyReservation  Action = "create or edit NodeReservation"
	DeleteReservation Action = "delete NodeReservation"

	// These are done to nodes.
	Cordon       Action = "cordon"
	Drain        Action = "drain"
	Uncordon     Action = "uncordon"
	ShutDown     Action = "shut down"
	CutOff       Action = "cut off"
	Restore      Action = "bring back"
	Reregister   Action = "delete and register again"
	BreakDevices Action = "break a GPU of"
	MendDevices  Action = "mend the GPUs of"
	RemoveImage  Action = "remove the image from"
	AddImage     Action = "load the image on"
)

// disturbance is an action, with the one that ends it if it needs that.
type disturbance struct {
	begin Action
	end   Action
	// kinds are the workloads that it applies to, or nil if it is about nodes.
	kinds []Kind
}

var (
	services = []Kind{StatefulSet, Deployment}
	allKinds = []Kind{Job, StatefulSet, Deployment, Pod, Elastic, Stages}

	workloadDisturbances = []disturbance{
		{begin: Scale, kinds: []Kind{Job, StatefulSet, Deployment, Elastic}},
		{begin: Scale, kinds: services},
		{begin: Update, kinds: services},
		{begin: Suspend, end: Resume, kinds: []Kind{Job, Elastic}},
		{begin: Delete, kinds: []Kind{Job, StatefulSet, Deployment, Pod, Elastic}},
		{begin: CrashPod, kinds: allKinds},
		{begin: CrashPod, kinds: []Kind{Job, Elastic, Stages}},
		{begin: DeletePod, kinds: allKinds},
		{begin: RecreateGroups, kinds: []Kind{Elastic, Stages}},
	}
	nodeDisturbances = []disturbance{
		{begin: Cordon, end: Uncordon},
		{begin: Drain, end: Uncordon},
		{begin: ShutDown, end: Restore},
		{begin: ShutDown, end: Restore},
		{begin: CutOff, end: Restore},
		{begin: Reregister},
		{begin: BreakDevices, end: MendDevices},
		{begin: RemoveImage, end: AddImage},
	}
)
