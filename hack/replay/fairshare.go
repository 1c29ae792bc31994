package main

import (
	"cmp"
	"math"
	"slices"
)

// halfLife is the time after which past use counts half. It is Slurm's default.
const halfLife = 7 * day

// account is the past use of a team, a namespace or a user.
type account struct {
	// share is what the account is entitled to, beside its siblings.
	share float64
	// past is a mean of the GPUs in use, in which earlier times count less.
	past float64
	// running is the GPUs that are in use now.
	running int
}

func (a *account) load() float64 { return a.past / a.share }

// accountPath is the accounts of a job's team, its namespace and its user.
type accountPath [3]*account

// fairShare orders jobs by the past use of their teams, then of their namespaces, and then of their users.
type fairShare struct {
	accounts []*account
	// paths has an element for each job.
	paths []accountPath
}

// playFairShare is backfill in the order of fair share. It evicts nobody, and knows no ceilings.
func playFairShare(t trace) outcome {
	b := newTextbook(t)
	f := newFairShare(t)
	for b.next() != never {
		f.pass(b, b.next()-b.now)
		b.step()
		slices.SortFunc(b.waiting, f.compare)
		b.startInOrder()
		b.backfill()
	}
	return outcome{policy: "fairshare", runs: b.runs}
}

// newFairShare makes a team of each namespace that no Team lists. A team's share is its guarantee
// plus an equal part of what the guarantees leave, and at least one GPU.
func newFairShare(t trace) *fairShare {
	f := &fairShare{}
	unowned := t.gpus()
	for _, team := range t.teams {
		unowned -= team.guaranteed()
	}
	equalPart := float64(max(unowned, 0)) / float64(len(t.teams)+len(t.namespacesWithoutTeam()))
	type name struct {
		level int
		team  *team
		owner owner
	}
	byName := map[name]*account{}
	accountOf := func(n name, share float64) *account {
		if byName[n] == nil {
			byName[n] = &account{share: max(share, 1)}
			f.accounts = append(f.accounts, byName[n])
		}
		return byName[n]
	}
	teamOf := t.teams.byNamespace()
	for _, j := range t.jobs {
		namespace := owner{namespace: j.namespace}
		var top *account
		if team := teamOf[j.namespace]; team != nil {
			top = accountOf(name{team: team}, float64(team.guaranteed())+equalPart)
		} else {
			top = accountOf(name{owner: namespace}, equalPart)
		}
		f.paths = append(f.paths, accountPath{top, accountOf(name{level: 1, owner: namespace}, 1), accountOf(name{level: 2, owner: j.owner}, 1)})
	}
	return f
}

// pass charges each account for a stretch of time in which the jobs that b runs now go on running.
func (f *fairShare) pass(b *textbook, length seconds) {
	for _, e := range b.ends {
		for _, a := range f.paths[e.job] {
			a.running += b.jobs[e.job].size()
		}
	}
	kept := math.Pow(0.5, float64(length)/float64(halfLife))
	for _, a := range f.accounts {
		a.past = kept*a.past + (1-kept)*float64(a.running)
		a.running = 0
	}
}

// compare orders two jobs. Among equal loads the older is first.
func (f *fairShare) compare(i, j int) int {
	for level, a := range f.paths[i] {
		if order := cmp.Compare(a.load(), f.paths[j][level].load()); order != 0 {
			return order
		}
	}
	return i - j
}
