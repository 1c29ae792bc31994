package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// stuckAfter is how long past its grace period a victim is waited for.
const stuckAfter = time.Minute

// stageStuckVictim fills two nodes with a pod each, and has a gang preempt for one node. The cheaper victim never stops,
// so the gang has to wait for it, give it up, and evict the other.
func (f *faults) stageStuckVictim(ctx context.Context) error {
	first, slow := plainJob(f.nextProbe(), gpusPerNode)
	slow.Annotations, slow.Spec.TerminationGracePeriodSeconds = map[string]string{kubelet.SlowToStop: ""}, new(int64(1))
	second, pod := plainJob(f.nextProbe(), gpusPerNode)
	pod.Spec.PriorityClassName = middleClass
	preemptor, _ := evenGang(f.nextProbe(), 2, gpusPerNode/2)
	for _, member := range preemptor.pods() {
		member.Spec.PriorityClassName = highClass
	}
	if err := f.stage(ctx, pairPool, starts(first), starts(second), isTried(preemptor)); err != nil {
		return err
	}
	if !sleep(ctx, stuckAfter) {
		return ctx.Err()
	}
	if _, err := f.awaitProbe(ctx, preemptor.name, 2, behindStuck); err != nil {
		return err
	}
	f.report.tally(stuckVictims)
	letGo := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`))
	err := testcluster.Eventually(ctx, func() error { return f.cluster.Patch(ctx, slow, letGo) })
	return errors.Join(err, f.remove(ctx, first, second))
}

// stuck is true of a pod that should have gone long ago.
func stuck(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > stuckAfter
}

// victimsOf returns the pods that have been evicted for a job and still take room.
func (w *world) victimsOf(job string) []*corev1.Pod {
	return w.filter(func(pod *corev1.Pod) bool {
		return occupies(pod) && pod.DeletionTimestamp != nil && w.gang(job).aliases.Has(preemptorOf(pod))
	})
}

// behindStuckVictims returns the gangs whose victims are all stuck, and that could have other room by evicting again.
func (w *world) behindStuckVictims(now time.Time) (found []finding) {
	for _, g := range w.gangs {
		need, complete := g.need()
		victims := w.victimsOf(g.name)
		if !complete || need == 0 || len(victims) == 0 || slices.ContainsFunc(victims, func(pod *corev1.Pod) bool { return !stuck(pod, now) }) {
			continue
		}
		evictable := func(pod *corev1.Pod) bool { return priority(pod) < priority(g.pods[0]) && !stuck(pod, now) }
		if w.without(evictable).slots(g) >= int64(need) {
			found = append(found, finding{behindStuck, g.name, fmt.Sprintf("%s is stuck, and there is other room to be had", victims[0].Name)})
		}
	}
	return found
}
