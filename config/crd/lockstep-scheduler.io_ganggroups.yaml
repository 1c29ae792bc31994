---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ganggroups.lockstep-scheduler.io
spec:
  group: lockstep-scheduler.io
  names:
    kind: GangGroup
    listKind: GangGroupList
    plural: ganggroups
    shortNames:
    - gg
    singular: ganggroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.groups
      name: Groups
      type: integer
    - jsonPath: .status.readyGroups
      name: Ready
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].reason
      name: Reason
      type: string
    - jsonPath: .status.scheduler.guarantee
      name: Guarantee
      type: string
    - jsonPath: .status.queuePosition
      name: Position
      type: integer
    - jsonPath: .status.expectedStartTime
      name: Expected start
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.workload.name
      name: Workload
      type: string
    - jsonPath: .status.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.devices
      name: Devices
      priority: 1
      type: string
    - jsonPath: .status.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .status.blockedBy[0].name
      name: Blocked by
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GangGroup makes one gang out of several PodGroups: no member of any of them is bound
          until each of them has nodes for its minimum.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The PodGroups of the gang, and the rules for all of them.
            properties:
              expectedRunSeconds:
                description: |-
                  How long a run of the gang takes at most, from its first bind. With it the gang may borrow room that is
                  held for another, and those that wait for its room learn when they will start. It is a promise and no
                  limit: a gang that runs longer is evicted only if it has borrowed its room and keeps the lender waiting.
                  If absent, it is taken from the first PodGroup that sets it.
                format: int32
                minimum: 1
                type: integer
              memberLossPolicy:
                description: |-
                  What happens when a running gang has lost members and is still below its minimum after repairSeconds.
                  Keep leaves the others running. DeleteGroup deletes the bound members of the whole gang.
                  If absent, it is inherited; the built-in default is Keep.
                enum:
                - Keep
                - DeleteGroup
                type: string
              mode:
                description: |-
                  What the gang does while there is too little room. Strict holds nothing until the whole gang fits.
                  NonStrict holds room as it comes free, for at most scheduleTimeoutSeconds.
                  If absent, it is inherited; the built-in default is Strict.
                enum:
                - Strict
                - NonStrict
                type: string
              podGroups:
                description: |-
                  The PodGroups that start together. One that two GangGroups list belongs to the one that it names,
                  or else to the older; the other reports Conflict.
                items:
                  description: PodGroupReference names a PodGroup in the same namespace.
                  properties:
                    name:
                      description: The name of a PodGroup in the same namespace.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              repairSeconds:
                description: |-
                  How long the room of a lost member is kept for its replacement. 0 means not at all.
                  It counts from when a replacement could first exist: once the lost pod has gone, and the Job controller's backoff is over.
                  If absent, it is inherited; the built-in default is 30.
                format: int32
                minimum: 0
                type: integer
              reserveAfterSeconds:
                description: |-
                  How long the gang waits before it starts to hold room as it comes free, so that smaller jobs
                  cannot starve it. 0 means at once and -1 never.
                  If absent, it is inherited; the built-in default is 300.
                format: int32
                minimum: -1
                type: integer
              scheduleTimeoutSeconds:
                description: |-
                  The longest time for which a NonStrict gang gathers room, and for which unused minResources are held.
                  If absent, 0 or less, it is inherited; the built-in default is 60.
                format: int32
                type: integer
              topology:
                description: How close all members of the gang must be to each other.
                  Each PodGroup's own topology applies as well.
                properties:
                  preferred:
                    description: |-
                      A node label key. Members use as few domains of this label as the scheduler can find,
                      inside the required domain if there is one.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  required:
                    description: |-
                      A node label key. All members run in one domain of this label, or the gang waits.
                      Nodes without the label are left out.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  segments:
                    description: |-
                      Cuts the members into runs of consecutive ranks, each of which needs one domain.
                      A PodGroup's own segments take the place of its GangGroup's.
                    properties:
                      required:
                        description: |-
                          A node label key. The members of each segment run in one domain of this label, or the gang waits.
                          Segments may share a domain.
                        maxLength: 317
                        type: string
                        x-kubernetes-validations:
                        - message: must be a label key, such as topology.kubernetes.io/zone
                          rule: '!format.qualifiedName().validate(self).hasValue()'
                      size:
                        description: How many consecutive ranks make a segment. The
                          last segment may be shorter.
                        format: int32
                        minimum: 1
                        type: integer
                    required:
                    - required
                    - size
                    type: object
                type: object
              workload:
                description: The workload from which the controller has made this
                  group. Leave it out of a group that you write.
                properties:
                  kind:
                    description: |-
                      The kind of the object that the user wrote, such as Job. For the RayCluster of a RayJob it is RayJob,
                      and for the JobSet of a TrainJob it is TrainJob.
                    maxLength: 63
                    type: string
                  name:
                    description: The name of that object.
                    maxLength: 253
                    type: string
                  part:
                    description: |-
                      Which of the workload's gangs this is, if it has several, such as the index of a LeaderWorkerSet's replica
                      or the first replicated job of a JobSet's stage. A main gang, such as that of a RayCluster's head, has none.
                    maxLength: 253
                    type: string
                  resumeTime:
                    description: When the group last ceased to be stopped. From then
                      on it counts as a new one, but for its runs.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  stopped:
                    description: |-
                      Present while the workload is suspended or scaled to 0, and once it or this part of it has ended.
                      The group then only keeps its runs: it holds no room, and none of its members starts.
                    properties:
                      message:
                        description: 'What the workload''s own status says about it:
                          its reason, a colon and its message.'
                        maxLength: 512
                        type: string
                      reason:
                        description: Suspended, Succeeded or Failed.
                        enum:
                        - Suspended
                        - Succeeded
                        - Failed
                        type: string
                      time:
                        description: When it stopped, if its status says so.
                        format: date-time
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                        type: string
                    required:
                    - reason
                    type: object
                required:
                - kind
                - name
                type: object
            required:
            - podGroups
            type: object
          status:
            description: What the controller and the scheduler last saw of the gang.
            properties:
              blockedBy:
                description: |-
                  The gangs and plain pods that have or hold the room, those that matter most first. It is given for a gang
                  that holds room, and for the first 20 in line.
                items:
                  description: Reference identifies a gang or a pod. For one of another
                    namespace, it has only the kind and the UID.
                  properties:
                    kind:
                      description: PodGroup, GangGroup or Pod.
                      maxLength: 63
                      type: string
                    name:
                      description: The object's name. It is absent if the object is
                        in another namespace.
                      maxLength: 253
                      type: string
                    namespace:
                      description: The object's namespace. It is absent if that is
                        another.
                      maxLength: 63
                      type: string
                    uid:
                      description: The object's UID.
                      type: string
                  required:
                  - kind
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  Scheduled says whether every PodGroup has its minimum bound, or else what the gang waits for.
                  Degraded appears when a gang that had started loses members, or has members that cannot run.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              devices:
                description: |-
                  The devices that the gang has, or while it waits those that it asks for, such as "16 nvidia.com/gpu".
                  The PodGroups of a GangGroup show those of the GangGroup.
                maxLength: 1024
                type: string
              devicesAwaited:
                additionalProperties:
                  format: int64
                  type: integer
                description: 'The devices that further members wait for while the
                  gang runs: replacements, those by which it grows, or the rest of
                  a sweep.'
                maxProperties: 32
                type: object
              devicesInUse:
                additionalProperties:
                  format: int64
                  type: integer
                description: The devices that the gang's members have now, by extended
                  resource or DeviceClass.
                maxProperties: 32
                type: object
              expectedStartTime:
                description: |-
                  When the pods in the gang's way will have ended, if they all say when they end. It is given for a gang that
                  ages, and for the first in line. The gang starts sooner if they end sooner.
                format: date-time
                type: string
              groups:
                description: How many PodGroups are listed.
                format: int32
                type: integer
              mode:
                description: The mode in force, whether set here or inherited.
                enum:
                - Strict
                - NonStrict
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                description: |-
                  Failed if one of the PodGroups has failed. Otherwise the phase of the one that is furthest behind,
                  in the order Pending, Scheduling, Running, Finished. Once the workload has stopped, it is Finished, Failed or Suspended as that says.
                type: string
              priority:
                description: 'The priority at which the gang waits and preempts: the
                  lowest among the members that it needs.'
                format: int32
                type: integer
              promotedAt:
                description: |-
                  Set by an administrator, to the present time, to give the waiting gang the first turn of its priority. The latest promotion goes first.
                  It lasts for one start, and over an eviction. The roles edit and admin cannot write it.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              queuePosition:
                description: |-
                  The gang's place among the gangs and plain pods that wait for the same nodes: 1 is next. Past 20 it is rounded down to its first digit,
                  so 300 stands for 300 to 399. A gang that would not fit an empty cluster has none.
                format: int32
                minimum: 0
                type: integer
              readyGroups:
                description: How many of the PodGroups exist, belong to this gang
                  and have their minimum of members.
                format: int32
                type: integer
              runs:
                description: 'The gang''s last ten runs, the oldest first. Only the
                  last can be without an endTime: it waits or is under way.'
                items:
                  description: Run is one stay of a gang in the line and on its nodes.
                  properties:
                    devices:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: The most devices that it had at once, by extended
                        resource or DeviceClass. Until the start, it is those that
                        it asks for.
                      maxProperties: 32
                      type: object
                    endTime:
                      description: When its last member ended, or when it left the
                        line without a start. If the gang is back in line while its
                        old members still stop, it is when that began.
                      format: date-time
                      type: string
                    evictedFor:
                      description: The gang or pod for which Lockstep evicted it.
                      properties:
                        kind:
                          description: PodGroup, GangGroup or Pod.
                          maxLength: 63
                          type: string
                        name:
                          description: The object's name. It is absent if the object
                            is in another namespace.
                          maxLength: 253
                          type: string
                        namespace:
                          description: The object's namespace. It is absent if that
                            is another.
                          maxLength: 63
                          type: string
                        uid:
                          description: The object's UID.
                          type: string
                      required:
                      - kind
                      type: object
                    lastBindTime:
                      description: When its latest member was bound. By this a restarted
                        controller tells its members from those of a later run.
                      format: date-time
                      type: string
                    limitSeconds:
                      description: The longest activeDeadlineSeconds among the members.
                        It is absent if one of them has none.
                      format: int64
                      type: integer
                    members:
                      description: The most members that were bound at once. Until
                        the start, it is those that wait.
                      format: int32
                      type: integer
                    membersWithDevices:
                      description: How many of those have devices.
                      format: int32
                      type: integer
                    message:
                      description: The same in words.
                      maxLength: 512
                      type: string
                    queuedTime:
                      description: When the gang began to wait.
                      format: date-time
                      type: string
                    reason:
                      description: 'Why it ended: Succeeded, Failed, EndedAtLimit,
                        Preempted, Reclaimed, Evicted, Suspended, Deleted or Unknown.'
                      maxLength: 64
                      type: string
                    startTime:
                      description: When its first member was bound. It is absent while
                        the gang waits, and if the workload stopped before that.
                      format: date-time
                      type: string
                    user:
                      description: The members' label lockstep-scheduler.io/user.
                      maxLength: 63
                      type: string
                  required:
                  - queuedTime
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              scheduler:
                description: Written by the scheduler, while the gang waits, holds
                  room, is evicted or has devices that a Team guarantees. It has the
                  same fields as a PodGroup's.
                properties:
                  agesUntil:
                    description: When the gang lets go of the room that it holds for
                      its age.
                    format: date-time
                    type: string
                  bindRefusedAt:
                    description: When the bind of a member that still waits first
                      failed. Its room is held for maxHoldSeconds from then.
                    format: date-time
                    type: string
                  eviction:
                    description: Present while the scheduler deletes this gang's members
                      for a preemptor.
                    properties:
                      boundUntil:
                        description: Only members that were bound up to this time
                          are evicted. It is absent if some victim's bind was still
                          under way.
                        format: date-time
                        type: string
                      createdUntil:
                        description: Only members that were created up to this time
                          are evicted.
                        format: date-time
                        type: string
                      preemptor:
                        description: The gang or pod that gets the room.
                        properties:
                          kind:
                            description: PodGroup, GangGroup or Pod.
                            maxLength: 63
                            type: string
                          name:
                            description: The object's name. It is absent if the object
                              is in another namespace.
                            maxLength: 253
                            type: string
                          namespace:
                            description: The object's namespace. It is absent if that
                              is another.
                            maxLength: 63
                            type: string
                          uid:
                            description: The object's UID.
                            type: string
                        required:
                        - kind
                        type: object
                      reason:
                        description: 'Why the gang goes: the reason of its Event,
                          such as Reclaimed. Absent means Preempted.'
                        maxLength: 64
                        type: string
                    required:
                    - createdUntil
                    - preemptor
                    type: object
                  gathersUntil:
                    description: When a NonStrict gang stops gathering.
                    format: date-time
                    type: string
                  guarantee:
                    description: |-
                      Within for a gang that is within its Team's guarantee, and that no other team can evict. Over for one whose devices
                      can be reclaimed. It is absent if the gang has no devices, or no Team guarantees any.
                    enum:
                    - Within
                    - Over
                    type: string
                  heldNodeCount:
                    description: How many such nodes there are in all.
                    format: int32
                    minimum: 0
                    type: integer
                  heldNodes:
                    description: |-
                      The nodes on which room is held for the gang, for any purpose, by name. Of more than 256, the first are listed.
                      A move to as many other nodes can take 30 seconds to show.
                    items:
                      description: HeldNode is a node on which room is held for a
                        gang.
                      properties:
                        devices:
                          additionalProperties:
                            format: int64
                            type: integer
                          description: The devices that are held there, by extended
                            resource or DeviceClass.
                          maxProperties: 32
                          type: object
                        name:
                          description: The node's name.
                          maxLength: 253
                          type: string
                        occupied:
                          additionalProperties:
                            format: int64
                            type: integer
                          description: The devices of the pods there whose end the
                            gang waits for. So many of those that are held are still
                            in use.
                          maxProperties: 32
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  holdsUntil:
                    description: When the gang lets go of the room that it has gathered
                      or preempted for.
                    format: date-time
                    type: string
                  loans:
                    description: The pods that run in the room which this gang holds.
                    items:
                      description: Loan is held room that a pod has borrowed.
                      properties:
                        borrower:
                          description: The pod that runs in the room.
                          properties:
                            kind:
                              description: PodGroup, GangGroup or Pod.
                              maxLength: 63
                              type: string
                            name:
                              description: The object's name. It is absent if the
                                object is in another namespace.
                              maxLength: 253
                              type: string
                            namespace:
                              description: The object's namespace. It is absent if
                                that is another.
                              maxLength: 63
                              type: string
                            uid:
                              description: The object's UID.
                              type: string
                          required:
                          - kind
                          type: object
                        since:
                          description: When it got the room.
                          format: date-time
                          type: string
                        surplus:
                          description: Set if the pod's gang had its minimum without
                            it. It is then evicted alone.
                          type: boolean
                        until:
                          description: |-
                            When it has promised to end. After that it is evicted, once nothing else keeps the lender waiting.
                            It is absent if the pod has borrowed the room by its lower priority.
                          format: date-time
                          type: string
                      required:
                      - borrower
                      - since
                      type: object
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-type: atomic
                  message:
                    description: The same in words.
                    maxLength: 1024
                    type: string
                  minimumRaised:
                    description: |-
                      Set if a running gang asks for more room than it has had, because its minimum was raised or its replacements are larger.
                      That does not put it ahead of others.
                    type: boolean
                  patienceSeconds:
                    description: |-
                      How long the gang waits for one of the pods in its way to leave, before it takes them for services.
                      Absent means maxHoldSeconds.
                    format: int32
                    minimum: 0
                    type: integer
                  pausedUntil:
                    description: When a gang that has let go may hold room and evict
                      again.
                    format: date-time
                    type: string
                  pauses:
                    description: How often the gang has let go. Each pause is longer
                      than the one before.
                    format: int32
                    minimum: 0
                    type: integer
                  placeholders:
                    description: The room that is held for members which have yet
                      to be created.
                    items:
                      description: PlaceholderHold is the room of one member that
                        has yet to be created.
                      properties:
                        node:
                          description: The node that has the room.
                          maxLength: 253
                          type: string
                        podGroup:
                          description: The PodGroup that waits for the member.
                          maxLength: 253
                          type: string
                        priority:
                          description: The gang's priority. Only a higher one may
                            take the room.
                          format: int32
                          type: integer
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The amounts.
                          type: object
                        until:
                          description: When the room is given up.
                          format: date-time
                          type: string
                      required:
                      - node
                      - podGroup
                      - resources
                      - until
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  reason:
                    description: 'Why the complete gang waits: Unschedulable, Reserving,
                      Preparing, ExceedsQuota, ExceedsTeamMax, RunLimitReached or
                      SchedulerError.'
                    maxLength: 64
                    type: string
                  repairs:
                    description: The room that is held for the replacements of lost
                      members.
                    items:
                      description: RepairHold is the room of one lost member.
                      properties:
                        member:
                          description: The UID of the member.
                          type: string
                        node:
                          description: The node that it ran on.
                          maxLength: 253
                          type: string
                        podGroup:
                          description: The PodGroup that lost the member.
                          maxLength: 253
                          type: string
                        priority:
                          description: Its priority. Only a higher one may take the
                            room.
                          format: int32
                          type: integer
                        requests:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Its resource requests.
                          type: object
                        until:
                          description: When the room is given up.
                          format: date-time
                          type: string
                      required:
                      - member
                      - node
                      - podGroup
                      - until
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  runsAtLimit:
                    description: Present once a run has ended at the limit that the
                      gang's Team has given it.
                    properties:
                      count:
                        description: How many such runs it has had since a member
                          last succeeded. After seven, its pods are not started again.
                        format: int32
                        minimum: 1
                        type: integer
                      owner:
                        description: The UID of the pods' controller, or that of the
                          group itself if it is made from a workload.
                        type: string
                    required:
                    - count
                    - owner
                    type: object
                  turn:
                    description: The turn that the gang had before it was evicted,
                      and keeps. Any other gang's turn is worked out from what its
                      namespace uses.
                    format: date-time
                    type: string
                  unplaceableMember:
                    description: |-
                      The UID of a replacement for which there is no room, in a gang with memberLossPolicy DeleteGroup.
                      The scheduler removes this field before it places the gang, holds room for it or evicts for it.
                    type: string
                  unusedResources:
                    description: The part of minResources that is held for members
                      which have yet to come.
                    items:
                      description: HeldResources is room on one node that is held
                        for no member in particular.
                      properties:
                        node:
                          description: The node that has the room.
                          maxLength: 253
                          type: string
                        priority:
                          description: The gang's priority. Only a higher one may
                            take the room.
                          format: int32
                          type: integer
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The amounts.
                          type: object
                        until:
                          description: When the room is given up.
                          format: date-time
                          type: string
                      required:
                      - node
                      - resources
                      - until
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  waitingSince:
                    description: The time by which the gang takes its place in line,
                      if the creation of its members does not show that.
                    format: date-time
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
