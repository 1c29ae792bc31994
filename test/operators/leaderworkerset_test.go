package operators_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

const replicaLabel = "leaderworkerset.sigs.k8s.io/group-index"

var leaderWorkerSet = &operator{
	program: "lws", module: "sigs.k8s.io/lws", crds: "config/crd/bases", webhooks: "config/webhook",
	config: `
apiVersion: config.lws.x-k8s.io/v1alpha1
kind: Configuration
webhook: {host: 127.0.0.1, port: $port, certDir: $certs}
internalCertManagement: {enable: false}`,
}

var newLeaderWorkerImage = set("/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image", "newer")

func (e *env) expectWholeReplicas(pods []*corev1.Pod) {
	e.Helper()
	sizes := map[string]int{}
	for _, pod := range pods {
		sizes[pod.Labels[replicaLabel]]++
	}
	for replica, size := range sizes {
		if size != 3 {
			e.Errorf("replica %s has %d of its 3 pods running", replica, size)
		}
	}
}

// crashInSecondReplica has a worker's container restart, and returns the replica, which the operator then makes again.
func (e *env) crashInSecondReplica(pods []*corev1.Pod) []*corev1.Pod {
	e.Helper()
	e.Annotate(kubelet.Crash, "1", lastWorker(pods))
	return pods[3:]
}

// deleteInSecondReplica is crashInSecondReplica with a deletion. The operator acts only if it sees the worker terminating,
// so that stays until its leader is deleted too.
func (e *env) deleteInSecondReplica(pods []*corev1.Pod) []*corev1.Pod {
	e.Helper()
	leader := pods[3]
	worker := lastWorker(pods)
	e.Annotate(kubelet.SlowToStop, "", worker)
	e.Delete(worker)
	e.Eventually(func() error {
		if slices.ContainsFunc(e.ListPods(), func(pod *corev1.Pod) bool { return pod.UID == leader.UID && pod.DeletionTimestamp == nil }) {
			return fmt.Errorf("the operator has not deleted %s", leader.Name)
		}
		return nil
	})
	e.LetStop(worker)
	return pods[3:]
}

func TestLeaderWorkerSetRunsWholeReplicasAndScales(t *testing.T) {
	e := newEnv(t, 7, leaderWorkerSet)
	llm := e.applyRecipe("LeaderWorkerSet", "llm", set("/spec/replicas", "4"))
	e.expectWholeReplicas(e.awaitNoRoom(llm, 6, 6))

	e.update(llm, set("/spec/replicas", "1"))
	e.awaitPods(llm, 3, 0)
	e.awaitWhole(1, 2)

	e.update(llm, set("/spec/replicas", "3"))
	e.expectWholeReplicas(e.awaitPods(llm, 6, 3))
	e.AddNodes(2, nodeGPUs)
	e.awaitPods(llm, 9, 0)
	e.expectNoLoss()
}

func TestLeaderWorkerSetKeepsItsRoomOverARestart(t *testing.T) {
	e := newEnv(t, 6, leaderWorkerSet)
	llm := e.applyRecipe("LeaderWorkerSet", "llm")
	for _, lose := range []func([]*corev1.Pod) []*corev1.Pod{e.crashInSecondReplica, e.deleteInSecondReplica} {
		e.keepsRoom(llm, 6, lose)
		e.awaitWhole(1, 1, 2, 2)
	}
}

func TestLeaderWorkerSetSurvivesEvictions(t *testing.T) {
	e := newEnv(t, 6, leaderWorkerSet)
	e.survivesEvictions(e.applyRecipe("LeaderWorkerSet", "llm"), 3, 3)
}

func TestLeaderWorkerSetKeepsItsRoomOverARollingUpdate(t *testing.T) {
	e := newEnv(t, 6, leaderWorkerSet)
	llm := e.applyRecipe("LeaderWorkerSet", "llm")
	e.keepsRoom(llm, 6, func(pods []*corev1.Pod) []*corev1.Pod {
		e.update(llm, newLeaderWorkerImage)
		return pods
	})
	e.awaitWhole(1, 1, 2, 2)
}

func TestLeaderWorkerSetSurgesToAnotherSize(t *testing.T) {
	e := newEnv(t, 8, leaderWorkerSet)
	llm := e.applyRecipe("LeaderWorkerSet", "llm",
		set("/spec/rolloutStrategy", "{type: RollingUpdate, rollingUpdateConfiguration: {maxSurge: 1, maxUnavailable: 0}}"))
	pods := e.awaitPods(llm, 6, 0)
	e.update(llm, newLeaderWorkerImage, set("/spec/leaderWorkerTemplate/size", "2"))
	e.awaitPodsExcept(llm, pods, 4, 0)
	e.awaitWhole(1, 1, 1, 1)
}

func TestLeaderWorkerSetLeaderReady(t *testing.T) {
	e := newEnv(t, 4, leaderWorkerSet)
	llm := e.applyRecipe("LeaderWorkerSet", "llm", set("/spec/startupPolicy", "LeaderReady"))
	// The second leader would fit, but its workers would not.
	e.expectWholeReplicas(e.awaitNoRoom(llm, 3, 1))
	e.AddNodes(2, nodeGPUs)
	e.keepsRoom(llm, 6, e.deleteInSecondReplica)
}

func TestLeaderWorkerSetSubgroupsAreSegments(t *testing.T) {
	e := newEnv(t, 0, leaderWorkerSet)
	e.addRack("a", 1)
	e.addRack("b", 3)
	llm := e.applyRecipe("LeaderWorkerSet", "llm", set("/spec/replicas", "1"), set("/spec/leaderWorkerTemplate/size", "4"),
		set("/spec/leaderWorkerTemplate/subGroupPolicy", "{subGroupSize: 2}"),
		set("/metadata/annotations", "{leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: "+rack+"}"))
	e.awaitNoRoom(llm, 0, 4)
	e.addRack("c", 2)
	e.expectOwnRacks(e.awaitPods(llm, 4, 0), "leaderworkerset.sigs.k8s.io/subgroup-index")
}

func TestLeaderWorkerSetExclusivePlacement(t *testing.T) {
	e := newEnv(t, 0, leaderWorkerSet)
	e.addRack("a", 2)
	e.addRack("b", 6)
	llm := e.applyRecipe("LeaderWorkerSet", "llm", set("/metadata/annotations", "{leaderworkerset.sigs.k8s.io/exclusive-topology: "+rack+"}"))
	e.expectWholeReplicas(e.awaitNoRoom(llm, 3, 1))
	e.addRack("c", 3)
	e.expectOwnRacks(e.awaitPods(llm, 6, 0), replicaLabel)
}
