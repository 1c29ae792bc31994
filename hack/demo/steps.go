package main

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const namespace = metav1.NamespaceDefault

func kubectl(args ...string) step {
	return func(ctx context.Context, cluster *testcluster.Cluster) error {
		out, err := cluster.Kubectl(ctx, args...)
		fmt.Printf("\n$ kubectl %s\n%s", strings.Join(args, " "), out)
		return err
	}
}

func apply(example string) step {
	return kubectl("apply", "-f", "examples/"+example)
}

// finish spares the audience the wait for a Job's pods to end by themselves.
func finish(group string) step {
	return func(ctx context.Context, cluster *testcluster.Cluster) error {
		fmt.Printf("\n(skipping ahead: %s finishes)\n", group)
		members, err := cluster.Members(ctx, namespace, group)
		if err != nil {
			return err
		}
		for _, member := range members {
			if err := cluster.SetPhase(ctx, &member, corev1.PodSucceeded); err != nil {
				return err
			}
		}
		return awaitStatus(ctx, cluster, group, "finished", func(status schedulingv1alpha1.PodGroupStatus) bool {
			return status.Phase == schedulingv1alpha1.PhaseFinished
		})
	}
}

func running(group string, members int) step {
	return func(ctx context.Context, cluster *testcluster.Cluster) error {
		if _, err := cluster.AwaitBound(ctx, namespace, group, members); err != nil {
			return err
		}
		return awaitStatus(ctx, cluster, group, "running", func(status schedulingv1alpha1.PodGroupStatus) bool {
			return status.Phase == schedulingv1alpha1.PhaseRunning && int(status.Running) == members
		})
	}
}

// waiting requires that a group gives this reason for its wait, and that no member has started.
func waiting(group, reason string) step {
	return func(ctx context.Context, cluster *testcluster.Cluster) error {
		if err := awaitStatus(ctx, cluster, group, reason, func(status schedulingv1alpha1.PodGroupStatus) bool {
			scheduled := meta.FindStatusCondition(status.Conditions, schedulingv1alpha1.ConditionScheduled)
			return scheduled != nil && scheduled.Reason == reason
		}); err != nil {
			return err
		}
		_, err := cluster.AwaitBound(ctx, namespace, group, 0)
		return err
	}
}

// evicted requires that no member is left on a node, and that each was told why.
func evicted(group string, members int) step {
	return func(ctx context.Context, cluster *testcluster.Cluster) error {
		if _, err := cluster.AwaitBound(ctx, namespace, group, 0); err != nil {
			return err
		}
		if err := awaitStatus(ctx, cluster, group, "stopped", func(status schedulingv1alpha1.PodGroupStatus) bool {
			return status.Scheduled == 0
		}); err != nil {
			return err
		}
		return testcluster.Eventually(ctx, func() error {
			var events corev1.EventList
			if err := cluster.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"reason": "Preempted"}); err != nil {
				return fmt.Errorf("list Events: %w", err)
			}
			if len(events.Items) != members {
				return fmt.Errorf("%d pods have a Preempted Event, want the %d of %s", len(events.Items), members, group)
			}
			return nil
		})
	}
}

func inOneRack(group string) step {
	return func(ctx context.Context, cluster *testcluster.Cluster) error {
		members, err := cluster.Members(ctx, namespace, group)
		if err != nil {
			return err
		}
		used := sets.New[string]()
		for _, member := range members {
			var node corev1.Node
			if err := cluster.Get(ctx, client.ObjectKey{Name: member.Spec.NodeName}, &node); err != nil {
				return fmt.Errorf("get the node of %s: %w", member.Name, err)
			}
			used.Insert(node.Labels[rackLabel])
		}
		if used.Len() != 1 {
			return fmt.Errorf("%s is spread over %v", group, sets.List(used))
		}
		return nil
	}
}

func awaitStatus(ctx context.Context, cluster *testcluster.Cluster, name, wanted string, holds func(schedulingv1alpha1.PodGroupStatus) bool) error {
	return testcluster.Eventually(ctx, func() error {
		var group schedulingv1alpha1.PodGroup
		if err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &group); err != nil {
			return fmt.Errorf("get PodGroup %s: %w", name, err)
		}
		if !holds(group.Status) {
			return fmt.Errorf("PodGroup %s is not %s: %+v", name, wanted, group.Status)
		}
		return nil
	})
}
