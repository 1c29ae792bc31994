package main

import "testing"

func TestFairShare(t *testing.T) {
	// In each trace, two jobs use a node each. The last two jobs need both nodes, and come before those are free.
	for _, test := range []struct {
		name, teams string
		rows        []string
		want        []seconds
	}{{
		name: "the namespace that has used less goes first",
		rows: []string{"a,,0,100,,1,8", "b,,0,50,,1,8", "a,,1,10,,2,8", "b,,2,10,,2,8"},
		want: []seconds{0, 0, 110, 100},
	}, {
		name: "and so does the user within a namespace",
		rows: []string{"a,ann,0,100,,1,8", "a,bob,0,50,,1,8", "a,ann,1,10,,2,8", "a,bob,2,10,,2,8"},
		want: []seconds{0, 0, 110, 100},
	}, {
		name:  "a team's use is measured against its guarantee",
		teams: teamOwning("a", 12) + teamOwning("b", 4),
		rows:  []string{"a,,0,100,,1,8", "b,,0,50,,1,8", "b,,1,10,,2,8", "a,,2,10,,2,8"},
		want:  []seconds{0, 0, 110, 100},
	}, {
		name:  "a namespace answers for its team's use",
		teams: teamWith("a", "namespaces: [a, a2]"),
		rows:  []string{"a,,0,100,,1,8", "b,,0,50,,1,8", "a2,,1,10,,2,8", "b,,2,10,,2,8"},
		want:  []seconds{0, 0, 110, 100},
	}, {
		name: "use of two weeks ago counts a quarter",
		rows: []string{"a,,0,300,,1,8", "b,,1209600,100,,1,8", "b,,1209601,10,,2,8", "a,,1209602,10,,2,8"},
		want: []seconds{0, 1209600, 1209710, 1209700},
	}} {
		t.Run(test.name, func(t *testing.T) {
			expectStarts(t, playFairShare(sharedTrace(t, test.teams, test.rows...)), test.want)
		})
	}
}
