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
    - jsonPath: .status.queuePosition
      name: Position
      type: integer
    - jsonPath: .status.expectedStartTime
      name: Expected start
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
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
                  description: Reference names a gang or a pod.
                  properties:
                    kind:
                      description: PodGroup, GangGroup or Pod.
                      maxLength: 63
                      type: string
                    name:
                      description: The object's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: The object's namespace.
                      maxLength: 63
                      type: string
                    uid:
                      description: The object's UID.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  Scheduled says whether every PodGroup has its minimum bound, or else what the gang waits for.
                  Degraded appears when a gang that had started loses members.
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
                description: The devices that the gang waits for, such as "16 nvidia.com/gpu".
                maxLength: 1024
                type: string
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
                  in the order Pending, Scheduling, Running, Finished.
                type: string
              priority:
                description: 'The priority at which the gang waits and preempts: the
                  lowest among the members that it needs.'
                format: int32
                type: integer
              queuePosition:
                description: |-
                  The gang's place among all that wait for room: 1 is next. Past 20 it is rounded down to its first digit,
                  so 300 stands for 300 to 399. A gang that would not fit an empty cluster has none.
                format: int32
                minimum: 0
                type: integer
              readyGroups:
                description: How many of the PodGroups exist, belong to this gang
                  and have their minimum of members.
                format: int32
                type: integer
              scheduler:
                description: Written by the scheduler, while the gang waits, holds
                  room or is evicted. It has the same fields as a PodGroup's.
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
                            description: The object's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: The object's namespace.
                            maxLength: 63
                            type: string
                          uid:
                            description: The object's UID.
                            type: string
                        required:
                        - kind
                        - name
                        - namespace
                        type: object
                    required:
                    - createdUntil
                    - preemptor
                    type: object
                  gathersUntil:
                    description: When a NonStrict gang stops gathering.
                    format: date-time
                    type: string
                  holdsUntil:
                    description: When the gang lets go of the room that it has gathered
                      or preempted for.
                    format: date-time
                    type: string
                  loans:
                    description: Those that run in the room which this gang holds,
                      on the promise to end before it is needed.
                    items:
                      description: Loan is held room that a gang or a pod has borrowed.
                      properties:
                        borrower:
                          description: The gang or pod that runs in the room.
                          properties:
                            kind:
                              description: PodGroup, GangGroup or Pod.
                              maxLength: 63
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              type: string
                            namespace:
                              description: The object's namespace.
                              maxLength: 63
                              type: string
                            uid:
                              description: The object's UID.
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          type: object
                        since:
                          description: When it got the room. A later run of the same
                            gang is no borrower.
                          format: date-time
                          type: string
                        until:
                          description: When it has promised to end. After that it
                            is evicted, once nothing else keeps the lender waiting.
                          format: date-time
                          type: string
                      required:
                      - borrower
                      - since
                      - until
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  message:
                    description: The same in words.
                    maxLength: 1024
                    type: string
                  minimumRaised:
                    description: Set if a running gang lacks members only because
                      its minimum was raised. That does not put it ahead of others.
                    type: boolean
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
                  reason:
                    description: 'Why the complete gang waits: Unschedulable, Reserving
                      or SchedulerError.'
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
                      if it has kept that from a run that was cut short.
                    format: date-time
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
