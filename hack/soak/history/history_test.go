package history

import (
	"slices"
	"testing"
)

func TestASeedAndANameFixAHistory(t *testing.T) {
	first := New(7, 2, 3).Until(Length)
	if again := New(7, 2, 3).Until(Length); again != first {
		t.Errorf("the history was\n%s\nand is now\n%s", first, again)
	}
	for _, other := range []*History{New(8, 2, 3), New(7, 3, 3), New(7, 2, 4)} {
		if other.Steps[0].String() == New(7, 2, 3).Steps[0].String() {
			t.Errorf("%s begins with the same step", other.Name)
		}
	}
}

func TestHistoriesRenderUseEveryDisturbanceAndEndInTime(t *testing.T) {
	unused := slices.Concat(workloadDisturbances, nodeDisturbances, []disturbance{
		{begin: ApplyTeam}, {begin: DeleteTeam}, {begin: ApplyReservation}, {begin: DeleteReservation}, {begin: Promote},
	})
	for number := range 60 {
		h := New(1, 1, number)
		for _, w := range h.Workloads {
			if len(w.controllers()) == 0 || w.Kind != Pod && len(w.render("groups")) == 0 || w.Claims != (len(w.render("claims")) > 0) {
				t.Fatalf("objects of %s are missing", fields(w))
			}
		}
		for _, team := range h.Teams {
			if team.object().GetName() != team.Name {
				t.Fatalf("the object of %s has another name", fields(team))
			}
		}
		for _, step := range h.Steps {
			unused = slices.DeleteFunc(unused, func(d disturbance) bool { return d.begin == step.Action })
			if step.At > Length {
				t.Errorf("%s: %s is due after %s", h.Name, step, step.At)
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("no history has %v", unused)
	}
}
