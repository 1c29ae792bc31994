package v1alpha1

// Phase sums up the pods that a group has now. It uses the words of the community PodGroup and, like it,
// is no enum in the CRD: objects written by another controller must stay valid.
type Phase string

const (
	// PhasePending means that no other phase applies.
	PhasePending Phase = "Pending"
	// PhaseScheduling means that the minimum is bound.
	PhaseScheduling Phase = "Scheduling"
	// PhaseRunning means that the minimum runs or has succeeded.
	PhaseRunning Phase = "Running"
	// PhaseFinished means that the minimum has succeeded and no member is left to run, or that the group's workload has succeeded.
	PhaseFinished Phase = "Finished"
	// PhaseFailed means that a member failed and the others are too few, or that the group's workload has failed.
	PhaseFailed Phase = "Failed"
	// PhaseSuspended means that the group's workload is suspended.
	PhaseSuspended Phase = "Suspended"
)

// The condition types of PodGroup and GangGroup.
const (
	// ConditionScheduled is true while the minimum is bound. Otherwise its reason says what the group waits for.
	ConditionScheduled = "Scheduled"
	// ConditionDegraded is true while a group that had started is below its minimum because it lost members,
	// or has too few members that can run.
	ConditionDegraded = "Degraded"
)

// The reasons of the Scheduled condition. The Events of waiting members use the same words.
const (
	// ReasonWaitingForMembers means that fewer than minMember members exist.
	ReasonWaitingForMembers = "WaitingForMembers"
	// ReasonWaitingForGangGroup means that the GangGroup, or another PodGroup of it, is missing or incomplete.
	ReasonWaitingForGangGroup = "WaitingForGangGroup"
	// ReasonWaitingForTemplate means that the GangTemplate which the gang names does not exist.
	ReasonWaitingForTemplate = "WaitingForTemplate"
	// ReasonUnschedulable means that the gang is complete and has no room.
	ReasonUnschedulable = "Unschedulable"
	// ReasonExceedsTeamMax means that the gang would take its Team past a max.
	ReasonExceedsTeamMax = "ExceedsTeamMax"
	// ReasonRunLimitReached means that the gang's run is ending at its Team's limit, or that too many of its runs have.
	ReasonRunLimitReached = "RunLimitReached"
	// ReasonReserving means that room is being held for the gang.
	ReasonReserving = "Reserving"
	// ReasonPreparing means that the gang has its nodes, and waits for a volume or a device.
	ReasonPreparing = "Preparing"
	// ReasonConflict means that a PodGroup is claimed by more than one GangGroup.
	ReasonConflict = "Conflict"
	// ReasonScheduled means that the minimum is bound. If that cannot run, the reason is that of the Degraded condition.
	ReasonScheduled = "Scheduled"
	// ReasonSuspended means that the group's workload is suspended, or scaled to 0.
	ReasonSuspended = "Suspended"
	// ReasonSucceeded goes with the status True: the group's workload has succeeded.
	ReasonSucceeded = "Succeeded"
	// ReasonFailed means that the group's workload has failed.
	ReasonFailed = "Failed"
)

// The reasons of the Degraded condition.
const (
	// ReasonMemberLost means that a member failed or was deleted.
	ReasonMemberLost = "MemberLost"
	// ReasonEvicted means that a member was preempted or evicted. The message says by whom.
	ReasonEvicted = "Evicted"
	// ReasonEndedAtLimit means that a kubelet ended a member at its activeDeadlineSeconds. The message says whose limit that was.
	ReasonEndedAtLimit = "EndedAtLimit"
	// ReasonGroupDeleted means that the remaining members were deleted under MemberLossDeleteGroup.
	ReasonGroupDeleted = "GroupDeleted"
	// ReasonImageError means that the image of a bound member cannot be pulled or used.
	ReasonImageError = "ImageError"
	// ReasonConfigError means that a container of a bound member cannot be created, such as for want of a Secret.
	ReasonConfigError = "ConfigError"
	// ReasonCrashLoop means that a container of a bound member keeps crashing.
	ReasonCrashLoop = "CrashLoop"
	// ReasonNodeNotReady means that the node of a bound member is not ready, or has been deleted.
	ReasonNodeNotReady = "NodeNotReady"
	// ReasonMemberMissing goes with the status Unknown: a member is gone, and may have succeeded.
	ReasonMemberMissing = "MemberMissing"
	// ReasonRecovered goes with the status False: the group was degraded and no longer is.
	ReasonRecovered = "Recovered"
)
