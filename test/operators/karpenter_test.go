package operators_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// TestKarpenter has a cluster of its own, since Karpenter acts on every pod and node.
func TestKarpenter(t *testing.T) {
	if !*runOperators {
		t.Skip("`make test-operators` runs this test")
	}
	t.Parallel()
	own := fixture.StartCluster(t, fixture.ForRelease(testcluster.Options{ControllerManager: true}))
	f := fixture.New(t, own)
	f.Install()
	f.StartReplica(fixture.Scheduler)
	f.StartReplica(fixture.Controller)
	startKarpenter(t, f)
	for name, test := range map[string]func(*pool){
		"GrowsForAJob":                       growsForAJob,
		"GrowsForAnOrderedStatefulSet":       growsForAnOrderedStatefulSet,
		"GrowsForMembersThatKeepApart":       growsForMembersThatKeepApart,
		"KeepsTheNodesOfMembersThatComeLate": keepsTheNodesOfMembersThatComeLate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := &pool{t, fixture.New(t, own)}
			p.Abort = own.Check
			test(p)
		})
	}
}

func growsForAJob(p *pool) {
	p.create(3)
	job := &batchv1.Job{ObjectMeta: p.Meta("train"), Spec: batchv1.JobSpec{Parallelism: new(int32(3)), Template: p.template(nodeGPUs)}}
	p.Create(job)
	p.bootInTurnBesideARival(3)
	p.awaitRunning(3)
	p.expectNoConsolidation(3)
	p.Delete(job, client.PropagationPolicy(metav1.DeletePropagationBackground))
	p.awaitNodes(0)
}

func growsForAnOrderedStatefulSet(p *pool) {
	p.create(3)
	set := p.addOrderedSet(3, p.template(nodeGPUs))
	p.bootInTurnBesideARival(3)
	p.awaitRunning(3)
	p.expectNoConsolidation(3)
	p.Delete(set)
	p.awaitNodes(0)
}

// All these members would fit one node.
func growsForMembersThatKeepApart(p *pool) {
	p.create(10)
	template := p.template(1)
	template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: template.Labels}},
		},
	}}
	p.addOrderedSet(3, template)
	p.boot(p.awaitNodes(3)...)
	p.awaitRunning(3)
	p.awaitNodes(3)
}

func keepsTheNodesOfMembersThatComeLate(p *pool) {
	p.create(10)
	p.AddPodGroup("late", 3, func(pg *v1alpha1.PodGroup) {
		pg.Spec.Placeholder = &v1alpha1.Placeholder{Resources: p.template(nodeGPUs).Spec.Containers[0].Resources.Limits, NodeSelector: p.Labels()}
	})
	first := p.AddMember("late", nodeGPUs)
	p.boot(p.awaitNodes(3)...)
	p.AwaitRunning(first)
	p.expectNoConsolidation(3)
	p.AwaitRunning(p.AddMembers("late", 2, nodeGPUs)...)
	p.awaitNodes(3)
}

func startKarpenter(t *testing.T, f *fixture.Fixture) {
	list := exec.CommandContext(t.Context(), "go", "list", "-m", "-f={{.Dir}}", "sigs.k8s.io/karpenter")
	list.Dir = testcluster.Path("hack", "tools", "karpenter")
	out, err := list.Output()
	f.Must(err)
	for _, crds := range []string{"pkg/apis/crds", "kwok/apis/crds"} {
		f.Must(f.Cluster.InstallCRDs(filepath.Join(strings.TrimSpace(string(out)), crds)))
	}
	f.Create(objectOf(f, "{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}"))
	_, err = f.Cluster.RunWithEnv([]string{"KUBECONFIG=" + f.Cluster.Kubeconfig}, testcluster.Path("bin", "operators", "karpenter"),
		"--instance-types-file-path="+testcluster.Path("test", "operators", "testdata", "instance-types.json"))
	f.Must(err)
}

func objectOf(f *fixture.Fixture, manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	f.Must(yaml.Unmarshal([]byte(manifest), object))
	return object
}

// pool is a test with a NodePool of its own, which has no nodes at first.
type pool struct {
	*testing.T
	*fixture.Fixture
}

// create makes the NodePool. It consolidates as eagerly as a NodePool can.
func (p *pool) create(maxNodes int) {
	p.Helper()
	p.Create(objectOf(p.Fixture, fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s}
spec:
  limits: {nvidia.com/gpu: %[3]d}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 0s
    budgets: [{nodes: 100%%}]
  template:
    metadata:
      labels: {%[2]s: %[1]s}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: []
      startupTaints: [{key: example.com/booting, effect: NoSchedule}]
`, p.Namespace, fixture.Label, maxNodes*nodeGPUs)))
}

func (p *pool) template(gpus int64) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{lockstep.GangLabel: "auto"}}, Spec: p.NewPod("", "", gpus).Spec}
}

func (p *pool) addOrderedSet(replicas int32, template corev1.PodTemplateSpec) *appsv1.StatefulSet {
	p.Helper()
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	set := &appsv1.StatefulSet{ObjectMeta: p.Meta("serve"), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}}
	p.Create(set)
	return set
}

// awaitNodes waits until the pool has so many nodes, and Karpenter has registered them.
func (p *pool) awaitNodes(count int) []corev1.Node {
	p.Helper()
	var nodes corev1.NodeList
	p.Eventually(func() error {
		p.Must(p.Cluster.List(p.Context(), &nodes, client.MatchingLabels(p.Labels())))
		isNew := func(node corev1.Node) bool { return node.Labels["karpenter.sh/registered"] == "" }
		if len(nodes.Items) != count || slices.ContainsFunc(nodes.Items, isNew) {
			return fmt.Errorf("the pool has %d nodes, want %d that are registered", len(nodes.Items), count)
		}
		return nil
	})
	return nodes.Items
}

// boot makes nodes ready, and takes their startup taint away.
func (p *pool) boot(nodes ...corev1.Node) {
	p.Helper()
	for _, node := range nodes {
		p.EditStatus(&node, func() {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		})
		p.Patch(&node, `{"spec": {"taints": null}}`)
	}
}

// bootInTurnBesideARival waits for a pool to reach its limit, and boots one node at a time. A younger pod that would fit on any must get none.
func (p *pool) bootInTurnBesideARival(count int) {
	p.Helper()
	nodes := p.awaitNodes(count)
	rival := p.AddPod(1)
	p.AwaitEvent("FailedScheduling", "", rival)
	for i, node := range nodes[:count-1] {
		p.boot(node)
		p.AwaitReason(p.podGroup(), v1alpha1.ReasonReserving, fmt.Sprintf("holding room for %d members? on nodes that were added", i+1))
		p.ExpectNoNode(rival)
	}
	p.boot(nodes[count-1])
	p.awaitRunning(count)
	p.ExpectNoNode(rival)
	p.DeleteAndWait(rival)
}

func (p *pool) podGroup() string {
	p.Helper()
	var groups v1alpha1.PodGroupList
	p.Must(p.Cluster.List(p.Context(), &groups, client.InNamespace(p.Namespace)))
	return groups.Items[0].Name
}

func (p *pool) awaitRunning(members int) {
	p.Helper()
	p.AwaitStatus(p.podGroup(), "all members running", func(status v1alpha1.PodGroupStatus) bool { return int(status.Running) == members })
}

// expectNoConsolidation requires that the pool keeps its nodes for as long as Karpenter takes to remove an empty node of another
// pool, which is younger.
func (p *pool) expectNoConsolidation(count int) {
	p.Helper()
	before := p.awaitNodes(count)
	other := &pool{p.T, fixture.New(p.T, p.Cluster)}
	other.create(1)
	pod := other.AddPod(1)
	other.boot(other.awaitNodes(1)...)
	other.AwaitRunning(pod)
	other.DeleteAndWait(pod)
	other.awaitNodes(0)
	for _, node := range before {
		if p.Refresh(&node); node.DeletionTimestamp != nil || len(node.Spec.Taints) > 0 {
			p.Errorf("Karpenter is removing %s", node.Name)
		}
	}
	p.awaitNodes(count)
}
