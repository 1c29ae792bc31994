package workload

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

const (
	jobSetPrefix = "jobset.sigs.k8s.io/"
	// jobSetExclusive is the annotation that gives each Job a domain of its own. A Job's other pods are refused until its first has a node.
	jobSetExclusive = "alpha." + jobSetPrefix + "exclusive-topology"
	// MaxRoles is how many PodGroups a GangGroup can list.
	MaxRoles = 256
	// maxJobSetRoles bounds the roles of all the stages of a JobSet together, and with that the cost of reading it.
	maxJobSetRoles = 4 * MaxRoles
)

// jobSet has a role for each replicated job, or with exclusive placement for each Job.
type jobSet struct{}

func (jobSet) API() API { return served("JobSet", "jobset.x-k8s.io", "v1alpha2", "jobsets").withUID() }

func (jobSet) identify(pod *corev1.Pod) (Identity, bool) {
	label := func(key string) string { return pod.Labels[jobSetPrefix+key] }
	id := Identity{Name: label("jobset-name"), UID: types.UID(label("jobset-uid")), Role: label("replicatedjob-name"), Revision: label("restart-attempt")}
	if pod.Annotations[jobSetExclusive] != "" {
		id.Role += "/" + label("job-index")
	}
	return id, id.Name != ""
}

type replicatedJob struct {
	Name      string `json:"name"`
	Replicas  *int32 `json:"replicas"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
	Template struct {
		Metadata marks `json:"metadata"`
		Spec     struct {
			jobSpec        `json:",inline"`
			CompletionMode batchv1.CompletionMode `json:"completionMode"`
		} `json:"spec"`
	} `json:"template"`
}

func (jobSet) read(object *unstructured.Unstructured, w *Workload) error {
	set, err := decode[struct {
		Spec struct {
			Suspend       bool `json:"suspend"`
			StartupPolicy struct {
				Order string `json:"startupPolicyOrder"`
			} `json:"startupPolicy"`
			ReplicatedJobs []replicatedJob     `json:"replicatedJobs"`
			ClaimPolicies  []volumeClaimPolicy `json:"volumeClaimPolicies"`
		} `json:"spec"`
		Status struct {
			Restarts   int        `json:"restarts"`
			Conditions conditions `json:"conditions"`
		} `json:"status"`
	}](object)
	w.Stop = set.Status.Conditions.stop(set.Spec.Suspend, []string{"Completed"}, []string{"Failed"})
	w.Restarts = set.Status.Restarts
	exclusive := object.GetAnnotations()[jobSetExclusive]
	roles := 0
	for _, j := range set.Spec.ReplicatedJobs {
		roles += max(j.roles(exclusive), 1)
	}
	if roles > maxJobSetRoles {
		return fmt.Errorf("it has more than %d replicated jobs, or Jobs with exclusive placement; split it", maxJobSetRoles)
	}
	gangs := gangsOfJobs(set.Spec.ReplicatedJobs)
	later := laterJobs{object, set.Spec.ReplicatedJobs, set.Spec.ClaimPolicies}
	if tooLarge := later.check(exclusive); tooLarge != nil {
		return tooLarge
	}
	for i, j := range set.Spec.ReplicatedJobs {
		spec := &j.Template.Spec
		w.DeadlineSeconds = cmp.Or(w.DeadlineSeconds, spec.Deadline)
		if domain := j.domain(exclusive); domain != "" {
			laterOf := later.ofExclusiveJobs(i, domain)
			for index := range j.roles(exclusive) {
				role := w.addRole(j.Name+"/"+strconv.Itoa(index), spec.size(), &spec.Template)
				role.Gang = gangs[j.Name]
				role.Exact = true
				role.Domain = domain
				role.Later = laterOf(index)
			}
			continue
		}
		role := w.addRole(j.Name, times(ptr.Deref(j.Replicas, 1), spec.size()), &spec.Template)
		role.Gang = gangs[j.Name]
		role.Exact = true
		waitsForPrevious := i > 0 && set.Spec.StartupPolicy.Order == "InOrder"
		if waitsForPrevious || j.waitsForReady() {
			role.Later = later.ofStage(i)
		}
	}
	return err
}

// domain returns the node label of exclusive placement, or "". inherited is that of the JobSet.
func (j *replicatedJob) domain(inherited string) string {
	return cmp.Or(j.Template.Metadata.Annotations[jobSetExclusive], inherited)
}

// roles returns how many roles are made for j. One more than a gang can have is enough to be refused.
func (j *replicatedJob) roles(inheritedDomain string) int {
	if j.domain(inheritedDomain) == "" {
		return 1
	}
	return int(min(ptr.Deref(j.Replicas, 1), MaxRoles+1))
}

func (j *replicatedJob) waitsForReady() bool {
	for _, dependency := range j.DependsOn {
		if dependency.Status == "Ready" {
			return true
		}
	}
	return false
}

// gangsOfJobs returns the gang of each replicated job. One whose completion another waits for is a gang of its own.
// The others share a gang if they wait for the same completions. A job depends only on those before it.
func gangsOfJobs(jobs []replicatedJob) map[string]string {
	gangs := map[string]string{}
	after := map[string]sets.Set[string]{}
	for _, j := range jobs {
		completions := sets.New[string]()
		for _, dependency := range j.DependsOn {
			completions = completions.Union(after[dependency.Name])
			if dependency.Status == "Complete" {
				completions.Insert(dependency.Name)
				gangs[dependency.Name] = dependency.Name
			}
		}
		after[j.Name] = completions
		gangs[j.Name] = "after " + strings.Join(sets.List(completions), " ")
	}
	return gangs
}
