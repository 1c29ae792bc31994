package operators_test

import "testing"

func TestLeaderWaitsForADomainForEachSubgroupOfItsLaterWorkers(t *testing.T) {
	e := newEnv(t, 0, leaderWorkerSet)
	e.addRack("a", 4)
	llm := e.applyRecipe("LeaderWorkerSet", "llm", set("/spec/replicas", "1"), set("/spec/leaderWorkerTemplate/size", "4"),
		set("/spec/startupPolicy", "LeaderReady"),
		set("/spec/leaderWorkerTemplate/subGroupPolicy", "{subGroupSize: 2}"),
		set("/metadata/annotations", "{leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: "+rack+"}"))
	e.awaitNoRoom(llm, 0, 1)
	e.addRack("b", 2)
	e.expectOwnRacks(e.awaitPods(llm, 4, 0), "leaderworkerset.sigs.k8s.io/subgroup-index")
}
