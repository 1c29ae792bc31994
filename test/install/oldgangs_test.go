package install_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

var (
	oldBinaries = flag.String("old-binaries", "", "A directory with the programs of commit 1142def, to upgrade from in place of their recorded objects.")
	record      = flag.Bool("record", false, "With -old-binaries, record their objects again.")
)

const (
	// anyNamespace stands for the test's namespace in the record.
	anyNamespace = "NAMESPACE"
	// pool is a node label. Each waiting gang has a pool of its own.
	pool = "pool"
)

// The PodGroups that runOldGangs makes, except for two canaries that are there to be broken.
var (
	startedGangs = []string{"surplus", "renamed", "servers", "workers", "shrunk", "degraded", "finished", "before-queued", "before-gathering", "before-ageing"}
	waitingGangs = []string{"incomplete", "queued", "gathering", "ageing"}
	// waitingReasons is for the gangs that are complete.
	waitingReasons = map[string]string{"queued": v1alpha1.ReasonUnschedulable, "gathering": v1alpha1.ReasonReserving, "ageing": v1alpha1.ReasonReserving}
)

// leaveOldGangs fills the namespace as the first release would. It returns that release's replicas, if any run.
func (e *env) leaveOldGangs() (replicas []*fixture.Replica) {
	e.Helper()
	file := filepath.Join(firstRelease, "objects.yaml")
	if *oldBinaries == "" {
		e.restoreObjects(file)
		return nil
	}
	const variable = "LOCKSTEP_BINARIES"
	todays := os.Getenv(variable)
	e.Setenv(variable, *oldBinaries)
	replicas = e.rollOut(nil)
	e.Setenv(variable, todays)
	e.runOldGangs()
	if *record {
		e.recordObjects(file)
	}
	return replicas
}

func (e *env) runOldGangs() {
	e.AddNode(16, func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "a" })
	for _, name := range []string{"surplus", "shrunk", "finished", "canary-1", "canary-2"} {
		e.startGang(name)
	}
	e.AddMember("surplus", 1)
	e.awaitGroupRunning("surplus", 3)
	e.startGang("renamed", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "scheduler-plugins-scheduler" })

	roles := []string{"servers", "workers"}
	job := e.AddGangGroup("job", roles)
	for _, role := range roles {
		e.AddPodGroup(role, 1, func(group *v1alpha1.PodGroup) {
			group.Spec.GangGroup = &v1alpha1.GangGroupReference{Name: job.Name}
			group.Spec.Topology = &v1alpha1.Topology{Required: corev1.LabelTopologyZone}
		})
		e.AddMember(role, 1)
	}
	for _, role := range roles {
		e.awaitGroupRunning(role, 1)
	}
	e.Await(job, "phase Running", func() bool { return job.Status.Phase == v1alpha1.PhaseRunning })

	// Only the stored status tells that this gang's missing member has succeeded.
	done := e.ListMembers("shrunk")[0]
	e.SetPhase(corev1.PodSucceeded, done)
	e.AwaitStatus("shrunk", "a success", func(status v1alpha1.PodGroupStatus) bool { return status.Succeeded == 1 })
	e.DeleteAndWait(done)
	e.AwaitStatus("shrunk", "a member cleaned up", func(status v1alpha1.PodGroupStatus) bool { return status.Departures.CleanedUp == 1 })

	e.SetPhase(corev1.PodSucceeded, e.ListMembers("finished")...)
	e.AwaitPhase("finished", v1alpha1.PhaseFinished)

	e.AddPodGroup("degraded", 2, func(group *v1alpha1.PodGroup) { group.Spec.MemberLossPolicy = v1alpha1.MemberLossKeep })
	lost := e.AddMembers("degraded", 2, 1)[0]
	e.awaitGroupRunning("degraded", 2)
	e.DeleteAndWait(lost)
	e.AwaitStatus("degraded", "a lost member", func(status v1alpha1.PodGroupStatus) bool {
		return status.Departures.Lost == 1 && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDegraded)
	})

	e.AddPodGroup("incomplete", 2)
	e.AddMember("incomplete", 1)
	e.AwaitStatus("incomplete", "a member", func(status v1alpha1.PodGroupStatus) bool { return status.Members == 1 })
	e.addWaitingGang("queued", func(group *v1alpha1.PodGroup) { group.Spec.ReserveAfterSeconds = new(int32(-1)) })
	e.addWaitingGang("gathering", func(group *v1alpha1.PodGroup) {
		group.Spec.Mode = v1alpha1.ModeNonStrict
		group.Spec.ScheduleTimeoutSeconds = new(int32(1800))
	})
	e.addWaitingGang("ageing", func(group *v1alpha1.PodGroup) { group.Spec.ReserveAfterSeconds = new(int32(0)) })
}

// addWaitingGang adds a gang of two, in a pool where a running gang leaves room for one.
func (e *env) addWaitingGang(name string, policy fixture.PodGroupOption) {
	e.Helper()
	e.AddNode(3, func(node *corev1.Node) { node.Labels[pool] = name })
	inPool := func(pod *corev1.Pod) { pod.Spec.NodeSelector[pool] = name }
	e.startGang("before-"+name, inPool)
	e.AddPodGroup(name, 2, policy)
	e.AwaitEvent(waitingReasons[name], "", e.AddMembers(name, 2, 1, inPool)...)
	e.AwaitStatus(name, "two members", func(status v1alpha1.PodGroupStatus) bool { return status.Members == 2 })
	e.AwaitReason(name, waitingReasons[name], "")
}

// recordObjects writes one object a line.
func (e *env) recordObjects(file string) {
	e.Helper()
	var list unstructured.UnstructuredList
	e.Must(list.UnmarshalJSON([]byte(e.Kubectl("get", "nodes,ganggroups,podgroups,pods", "--namespace="+e.Namespace, "--output=json"))))
	var text strings.Builder
	text.WriteString("# What the programs of commit 1142def made of runOldGangs. Written by -record; do not edit.\n")
	for _, object := range list.Items {
		object.SetUID("")
		object.SetResourceVersion("")
		line, err := json.Marshal(&object)
		e.Must(err)
		text.WriteString("- " + string(line) + "\n")
	}
	content := regexp.MustCompile(`\b`+e.Namespace+`\b`).ReplaceAllString(text.String(), anyNamespace)
	e.Must(os.WriteFile(file, []byte(content), 0o600))
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// endingNow moves all times in text forward alike, so that the record's age changes nothing and their order stays.
func (e *env) endingNow(text string) string {
	e.Helper()
	parse := func(stamp string) time.Time {
		parsed, err := time.Parse(time.RFC3339, stamp)
		e.Must(err)
		return parsed
	}
	age := time.Since(parse(slices.Max(timestamp.FindAllString(text, -1))))
	return timestamp.ReplaceAllStringFunc(text, func(stamp string) string { return parse(stamp).Add(age).Format(time.RFC3339) })
}

func (e *env) restoreObjects(file string) {
	e.Helper()
	var objects []*unstructured.Unstructured
	content := strings.ReplaceAll(string(readFile(e.T, file)), anyNamespace, e.Namespace)
	e.Must(yaml.Unmarshal([]byte(e.endingNow(content)), &objects))
	for _, object := range objects {
		status, err := json.Marshal(object.Object["status"])
		e.Must(err)
		// A CRD may not be served yet.
		e.Eventually(func() error { return e.Cluster.Create(e.Context(), object, client.FieldValidation("Strict")) })
		patch := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "add", "path": "/status", "value": `+string(status)+`}]`))
		e.Must(e.Cluster.Status().Patch(e.Context(), object, patch))
	}
}
