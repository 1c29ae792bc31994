package grouper

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// replicaLabel is on the groups of a workload that has a gang for each replica. Its value is the replica's index.
const replicaLabel = "lockstep-scheduler.io/replica"

// groups are those of one workload, by name.
type groups struct {
	podGroups  map[string]*schedulingv1alpha1.PodGroup
	gangGroups map[string]*lockstepv1alpha1.GangGroup
}

func newGroups() groups {
	return groups{map[string]*schedulingv1alpha1.PodGroup{}, map[string]*lockstepv1alpha1.GangGroup{}}
}

func (gs groups) isEmpty() bool { return len(gs.podGroups)+len(gs.gangGroups) == 0 }

func (gs groups) has(ref gang.Ref) bool {
	if ref.Kind == source.KindGangGroup {
		return gs.gangGroups[ref.Name] != nil
	}
	return gs.podGroups[ref.Name] != nil
}

func (gs groups) remove(ref gang.Ref) {
	if ref.Kind == source.KindGangGroup {
		delete(gs.gangGroups, ref.Name)
	} else {
		delete(gs.podGroups, ref.Name)
	}
}

// roots returns the groups that have runs.
func (gs groups) roots() (roots []source.Root) {
	for _, gg := range gs.gangGroups {
		roots = append(roots, source.NewRoot(source.KindGangGroup, gg, gg.Spec.Workload))
	}
	for _, pg := range gs.podGroups {
		if pg.Spec.GangGroup == nil {
			roots = append(roots, source.NewRoot(source.KindPodGroup, pg, pg.Spec.Workload))
		}
	}
	return roots
}

// groupBuilder works out the groups of one workload.
type groupBuilder struct {
	api        workload.API
	workload   *workload.Workload
	have, want groups
	problems   []workload.Problem
}

// groupsFor returns the groups that w should have, given its pods and those that it has, and what its user should be warned of.
func groupsFor(api workload.API, w *workload.Workload, pods map[Pod]int, have groups) (groups, []workload.Problem) {
	b := &groupBuilder{api: api, workload: w, have: have, want: newGroups()}
	if w.Deleted {
		return b.want, nil
	}
	if w.Stop != nil {
		b.stopAll()
		return b.want, w.Problems
	}
	b.problems = slices.Concat(w.Problems, nativeProblems(w, pods))
	// A replica keeps its groups while it has no pod, so that it keeps its room and its place in line over a restart.
	replicas := map[string][]Pod{}
	for _, pg := range have.podGroups {
		replicas[pg.Labels[replicaLabel]] = nil
	}
	for pod := range pods {
		if api.PodsKnowUID && pod.UID != w.Meta.UID {
			b.checkUID(pod)
			continue
		}
		replicas[pod.Replica] = append(replicas[pod.Replica], pod)
		if pod.otherScheduler != "" {
			b.warn(workload.ReasonNotAGang, "the pods name the scheduler %s, which places them one by one; set schedulerName to Lockstep's in the pod template", pod.otherScheduler)
		}
	}
	for replica, pods := range replicas {
		b.addReplica(replica, pods)
	}
	return b.want, b.problems
}

func (b *groupBuilder) warn(reason, format string, args ...any) {
	b.problems = append(b.problems, workload.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// checkUID is for a pod that does not have the workload's UID. If it has another, it is left over from an earlier workload of that name.
func (b *groupBuilder) checkUID(pod Pod) {
	if pod.UID == "" {
		b.warn(workload.ReasonGangCannotForm, "the pods are not labelled with the UID of their %s; upgrade its operator", b.api.Kind)
	}
}

func (b *groupBuilder) addReplica(replica string, pods []Pod) {
	id := workload.Identity{Kind: b.api.Name(), Name: b.workload.Meta.Name, Replica: replica}
	if b.api.PodsKnowUID {
		id.UID = b.workload.Meta.UID
	}
	index, err := strconv.Atoi(replica)
	// A replica beyond the wanted ones is there for an update, and lasts as long as its leader.
	if err == nil && index >= b.workload.Replicas && !hasRole(pods, workload.RoleLeader) {
		return
	}
	gangs := map[string][]workload.Role{}
	for _, role := range b.workload.MinMembers.Resize(b.rolesOf(id, pods)) {
		gangs[role.Gang] = append(gangs[role.Gang], role)
	}
	for name, roles := range gangs {
		hasPods := slices.ContainsFunc(roles, func(role workload.Role) bool { return hasRole(pods, role.Name) })
		hasGroups := slices.ContainsFunc(roles, func(role workload.Role) bool { return b.existing(id, role) != nil })
		switch end := b.endOf(id, roles); {
		case !hasPods && !hasGroups:
		case !hasPods && end != nil:
			// A gang that has ended begins again only with a pod.
			for _, role := range roles {
				b.stopRole(id, role, end)
			}
		case len(roles) > workload.MaxRoles:
			b.warn(workload.ReasonGangCannotForm, "the gang has more than %d roles, which is the most that a GangGroup can list; split the %s", workload.MaxRoles, b.api.Kind)
		default:
			b.addGang(id, name, roles)
		}
	}
	b.stopEndedRoles(id)
}

func hasRole(pods []Pod, role string) bool {
	return slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Role == role })
}

func (b *groupBuilder) existing(id workload.Identity, role workload.Role) *schedulingv1alpha1.PodGroup {
	id.Role = role.Name
	return b.have.podGroups[id.PodGroupName()]
}

// rolesOf returns the roles of one replica whose pods ask for a gang, with the sizes and templates that those pods have.
//
// Where no pod template has the label, the pods got it at admission or are older than the templates. All roles are then taken to have it.
func (b *groupBuilder) rolesOf(id workload.Identity, pods []Pod) (roles []workload.Role) {
	labelled := slices.ContainsFunc(b.workload.Roles, func(role workload.Role) bool { return role.Template != "" })
	var named []string
	var size int32
	for _, pod := range pods {
		named = append(named, pod.template)
		size = max(size, pod.Size)
	}
	for _, role := range b.workload.Roles {
		if role.Name == workload.RoleWorkers && size > 0 {
			// During an update, a replica has the size of its own revision.
			role.Size = size - 1
		}
		existing := b.existing(id, role)
		switch {
		case role.Size == 0, role.Template == "" && labelled && !hasRole(pods, role.Name):
			continue
		case role.Template != "":
		case len(named) > 0:
			role.Template = slices.Max(named)
		case existing != nil && existing.Spec.GangTemplate != nil:
			role.Template = existing.Spec.GangTemplate.Name
		}
		roles = append(roles, role)
	}
	return roles
}

func (b *groupBuilder) addGang(id workload.Identity, name string, roles []workload.Role) {
	origin := originOf(b.api, b.workload, id.Replica, roles)
	var gg *lockstepv1alpha1.GangGroup
	// A gang that is down to one role keeps its GangGroup, and with that its holds and its place in line.
	if len(roles) > 1 || b.have.gangGroups[id.GangGroupName(name)] != nil {
		gg = &lockstepv1alpha1.GangGroup{ObjectMeta: b.metaOf(id.GangGroupName(name), id, origin)}
		gg.Spec.Workload = origin.DeepCopy()
		gg.Spec.Topology = requiring(b.workload.Domain, b.workload.Segments)
		b.want.gangGroups[gg.Name] = gg
	}
	for _, role := range roles {
		id.Role = role.Name
		pg := &schedulingv1alpha1.PodGroup{ObjectMeta: b.metaOf(id.PodGroupName(), id, origin), Spec: schedulingv1alpha1.PodGroupSpec{
			MinMember: minimumOf(role, b.existing(id, role)), Placeholder: role.Later.Placeholder, Topology: requiring(role.Domain, nil),
			FirstRank: role.FirstRank, ExpectedEndTime: b.workload.EndsAt, Workload: origin.DeepCopy(),
		}}
		if rollout := b.workload.Rollout; rollout != nil && rollout.UnderWay {
			// A new pod that cannot start must not take the old ones with it.
			pg.Spec.MemberLossPolicy = schedulingv1alpha1.MemberLossKeep
		}
		if role.Exact {
			pg.Spec.SurplusPolicy = schedulingv1alpha1.SurplusWait
		}
		if role.Step > 1 {
			pg.Spec.SurplusStep = role.Step
		}
		if role.Template != "" {
			pg.Spec.GangTemplate = &schedulingv1alpha1.GangTemplateReference{Name: role.Template}
		}
		if role.Elastic {
			pg.Spec.RepairSeconds = new(int32(0))
			pg.Spec.MemberLossPolicy = schedulingv1alpha1.MemberLossKeep
		} else if b.workload.Lineage != "" {
			pg.Labels[source.LineageLabel] = b.workload.Lineage
		}
		if gg != nil {
			pg.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: gg.Name}
			gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: pg.Name})
		}
		b.want.podGroups[pg.Name] = pg
	}
}

// minimumOf lowers a role's size to what its workload will still make. existing is its PodGroup, or nil.
func minimumOf(role workload.Role, existing *schedulingv1alpha1.PodGroup) int32 {
	switch {
	case role.Left == nil:
		return role.Size
	case *role.Left == 0 && existing != nil:
		// The workload is about to end, which stops its group.
		return existing.Spec.MinMember
	}
	return max(min(role.Size, *role.Left), 1)
}

func requiring(domain string, segments *schedulingv1alpha1.Segments) *schedulingv1alpha1.Topology {
	if domain == "" && segments == nil {
		return nil
	}
	return &schedulingv1alpha1.Topology{Required: domain, Segments: segments}
}

func (b *groupBuilder) metaOf(name string, id workload.Identity, origin *schedulingv1alpha1.Workload) metav1.ObjectMeta {
	labels := map[string]string{source.ManagedByLabel: source.Manager, replicaLabel: id.Replica, schedulingv1alpha1.WorkloadLabel: labelOf(origin)}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return metav1.ObjectMeta{Namespace: b.workload.Meta.Namespace, Name: name, Labels: labels, OwnerReferences: ownersOf(b.api, b.workload)}
}

// sameOwner is also true of an orphan, which is adopted, and of a group that passes to its second owner.
func sameOwner(want, have metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(have) == nil || isOwnedBy(have, *metav1.GetControllerOfNoCopy(want))
}
