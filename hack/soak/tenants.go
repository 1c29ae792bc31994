package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// quotaNamespace may have quotaGPUs, which is about what its share of the load asks for.
	quotaNamespace = "cobalt"
	quotaGPUs      = 64
	// quotaGrace is how long a status may lag while no faults are injected.
	quotaGrace = 5 * time.Second
)

var (
	// The name of a namespace begins the names of all its objects, and is a word that nothing else uses.
	openNamespaces = []string{"amber", "indigo"}
	namespaces     = append([]string{quotaNamespace}, openNamespaces...)
	tenantsName    = regexp.MustCompile(`(` + strings.Join(namespaces, "|") + `)[\w/-]*`)
)

func namespaceOf(object string) string {
	namespace, _, _ := strings.Cut(object, "-")
	return namespace
}

// createTenants leaves the quota without a status, so the API server admits pods beyond it, as after a quota has been lowered.
func (l *load) createTenants(ctx context.Context) error {
	var errs []error
	for _, namespace := range namespaces {
		errs = append(errs, l.cluster.CreateNamespace(ctx, namespace))
	}
	hard := corev1.ResourceList{corev1.DefaultResourceRequestsPrefix + testcluster.GPU: *resource.NewQuantity(quotaGPUs, resource.DecimalSI)}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: quotaNamespace, Name: "gpus"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
	return errors.Join(append(errs, l.create(ctx, quota))...)
}

// leaks searches every field of an object for the name of another namespace, or of one of its objects.
func leaks(object metav1.Object) []finding {
	if object.GetNamespace() == "" {
		return nil
	}
	subject := fmt.Sprintf("%T %s", object, object.GetName())
	text, err := json.Marshal(object)
	if err != nil {
		return []finding{{leaked, subject, "it cannot be searched: " + err.Error()}}
	}
	for _, match := range tenantsName.FindAllSubmatch(text, -1) {
		if string(match[1]) != object.GetNamespace() {
			return []finding{{leaked, subject, "it names " + string(match[0])}}
		}
	}
	return nil
}

// heldBeyondQuota finds repair holds that the quota has no room for. A hold counts once its member has ended or gone,
// and until a replacement waits for it, since those pods count themselves.
func (w *world) heldBeyondQuota() []finding {
	var used, held int64
	for _, g := range w.gangs {
		if namespaceOf(g.name) != quotaNamespace {
			continue
		}
		live := g.filter(func(pod *corev1.Pod) bool { return !ended(pod) })
		var repairs int64
		for _, repair := range g.root().Repairs {
			if !slices.ContainsFunc(live, func(pod *corev1.Pod) bool { return pod.UID == repair.Member }) {
				repairs += gpus(repair.Requests)
			}
		}
		used += requests(live)
		held += max(repairs-requests(g.filter(waits)), 0)
	}
	if held == 0 || used+held <= quotaGPUs {
		return nil
	}
	return []finding{{overQuota, quotaNamespace, fmt.Sprintf("its pods ask for %d of %d GPUs, and %d more are held for repairs", used, quotaGPUs, held)}}
}

// spendQuota has a tenant spend its quota on another pod while a node is held for its repair. The node must go to another tenant.
func (f *faults) spendQuota(ctx context.Context, l *load) error {
	broken, group := evenGang(f.nextProbeIn(quotaNamespace), 1, gpusPerNode)
	group.Spec.RepairSeconds = new(int32(maxHold.Seconds()))
	spender, _ := plainJob(f.nextProbeIn(quotaNamespace), quotaGPUs)
	rival, _ := plainJob(f.nextProbe(), gpusPerNode)
	if err := f.stage(ctx, loanPool, starts(broken)); err != nil {
		return err
	}
	member, err := f.awaitRunning(ctx, broken.pods()[0].Name)
	if err != nil {
		return err
	}
	listsRepair := step{broken, "to list its repair", func(g *gang) bool { return len(g.root().Repairs) > 0 }}
	if err := errors.Join(l.fail(ctx, []*corev1.Pod{member}, ""), f.await(ctx, listsRepair)); err != nil {
		return err
	}
	err = f.stage(ctx, loanPool, isTried(spender), starts(rival))
	sleep(ctx, quotaGrace+time.Second)
	return errors.Join(err, f.remove(ctx, rival, spender, broken))
}
