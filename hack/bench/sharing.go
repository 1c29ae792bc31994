package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// turnover is a full cluster whose gangs end one after the other, so that as many of the backlog start.
type turnover struct {
	// running gangs fill the first pool from the start.
	running batch
	// ends is how many of them end.
	ends int
	// teams is the number of Teams that the namespaces are dealt to. Their guarantees add up to four fifths of the cluster.
	teams int
}

// sharingWorkloads differ only in whom the gangs belong to.
func sharingWorkloads(n scaler) []workload {
	const (
		size        = 2
		gpusPerNode = 8
	)
	nodes := pool{n(250), gpusPerNode}
	shared := func(name, owners string, namespaces, teams int) workload {
		return workload{
			name: name, about: fmt.Sprintf("%d gangs start as others end, while %d wait in %s", n(300), n(5000), owners),
			nodes: []pool{nodes}, settle: 5 * time.Minute, every: 100 * time.Millisecond,
			backlog: []batch{{name: "job", gangs: n(5000), size: size, gpus: 1, namespaces: namespaces, limited: true}},
			turnover: turnover{
				running: batch{name: "running", gangs: nodes.count * gpusPerNode / size, size: size, gpus: 1, namespaces: namespaces},
				ends:    n(300), teams: teams,
			},
		}
	}
	return inSet("sharing", []string{lockstep},
		shared("one-namespace", "one namespace", 1, 0),
		shared("many-teams", fmt.Sprintf("%d namespaces of %d Teams", n(1000), n(100)), n(1000), n(100)),
	)
}

// addNamespaces creates those of the running gangs, which the backlog is in too.
func (t turnover) addNamespaces(ctx context.Context, cluster *testcluster.Cluster) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallelWrites)
	for i := range t.running.namespaces {
		requests.Go(func() error { return cluster.CreateNamespace(ctx, t.running.namespaceOf(i)) })
	}
	return requests.Wait()
}

// objects returns the Teams and the running gangs.
func (t turnover) objects(nodes pool) (objects []client.Object) {
	for i := range t.teams {
		guaranteed := int64(nodes.count) * nodes.gpus * 4 / 5 / int64(t.teams)
		team := testcluster.Team(fmt.Sprintf("team-%03d", i), int32(guaranteed)) //nolint:gosec // No cluster that fits in memory overflows.
		// Only the ends are to make room.
		team.Spec.ReclaimAfterSeconds = new(int32(-1))
		for index := i; index < t.running.namespaces; index += t.teams {
			team.Spec.Namespaces = append(team.Spec.Namespaces, t.running.namespaceOf(index))
		}
		objects = append(objects, team)
	}
	var gpus int64
	for i := range t.running.gangs {
		for _, object := range t.running.objects(i, lockstepGroups) {
			if pod, ok := object.(*corev1.Pod); ok {
				pod.Spec.NodeName = nodeName(int(gpus / nodes.gpus))
				gpus += t.running.gpus
			}
			objects = append(objects, object)
		}
	}
	return objects
}

// giveLimit lets a gang age at once, and gives it one of seven run limits. With no limit, nearly all turns would be at the greatest delay.
func giveLimit(gang []client.Object, index int) {
	for _, object := range gang {
		switch o := object.(type) {
		case *schedulingv1alpha1.PodGroup:
			o.Spec.ReserveAfterSeconds = new(int32(0))
		case *corev1.Pod:
			o.Spec.ActiveDeadlineSeconds = new(int64(1+index%7) * 1800)
		}
	}
}

// endGangs stands in for the kubelets of the running gangs that end. None waits for another, so a slow API server does not slow the pace.
func (r *run) endGangs(ctx context.Context, start time.Time) error {
	running := r.workload.turnover.running
	var kubelets errgroup.Group
	for i := range r.workload.turnover.ends {
		time.Sleep(time.Until(start.Add(time.Duration(i) * r.workload.every)))
		for member := range running.size {
			kubelets.Go(func() error { return r.finish(ctx, running.namespaceOf(i), podName(running.gangName(i), member)) })
		}
	}
	return kubelets.Wait()
}

func (r *run) finish(ctx context.Context, tenant, name string) error {
	pod, err := r.kube.CoreV1().Pods(tenant).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	pod.Status.Phase = corev1.PodSucceeded
	if _, err := r.kube.CoreV1().Pods(tenant).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("finish %s: %w", name, err)
	}
	return nil
}

// startCosts returns a table of the scheduler's CPU time for one start, in the rows that have a turnover. It is empty without any.
func startCosts(rows []row) string {
	var b strings.Builder
	var first float64
	for _, r := range rows {
		if r.starts == 0 || math.IsInf(r.lastBind, 1) {
			continue
		}
		each := (r.cpuSeconds - r.controllerSeconds) / r.starts
		if b.Len() == 0 {
			b.WriteString("\n| Workload | Starts | The scheduler's CPU for each | Against the first row |\n|---|--:|--:|--:|\n")
			first = each
		}
		fmt.Fprintf(&b, "| %s | %.0f | %.1f ms | %.2f |\n", r.workload, r.starts, each*1000, each/first)
	}
	return b.String()
}
