---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: podgroups.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    shortNames:
    - pg
    - pgs
    singular: podgroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.minMember
      name: Min
      type: integer
    - jsonPath: .status.scheduled
      name: Scheduled
      type: integer
    - jsonPath: .status.running
      name: Running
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
          PodGroup is a set of pods that start together or not at all. A pod becomes a member by naming
          the PodGroup in its label scheduling.x-k8s.io/pod-group.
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
            description: What the group needs in order to start.
            properties:
              expectedRunSeconds:
                description: |-
                  How long a run of the gang takes at most, from its first bind. With it the gang may borrow room that is
                  held for another, and those that wait for its room learn when they will start. It is a promise and no
                  limit: a gang that runs longer is evicted only if it has borrowed its room and keeps the lender waiting.
                  If the GangGroup or a PodGroup listed earlier in it sets this field, that value applies.
                format: int32
                minimum: 1
                type: integer
              gangGroup:
                description: |-
                  The GangGroup that this group waits for, even if that does not exist yet.
                  The GangGroup must list this group in turn.
                properties:
                  name:
                    description: The name of a GangGroup in the same namespace.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              gangTemplate:
                description: |-
                  The GangTemplate that supplies what the groups of the gang do not set. The gang waits until it exists,
                  unless its name is auto. If absent, it is the one that the members name in their label lockstep-scheduler.io/gang.
                properties:
                  name:
                    description: The name of a GangTemplate in the same namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              memberLossPolicy:
                description: |-
                  What happens when a running gang has lost members and is still below its minimum after repairSeconds.
                  Keep leaves the others running. DeleteGroup deletes the bound members of the whole gang.
                  If absent, it is inherited; the built-in default is Keep.
                enum:
                - Keep
                - DeleteGroup
                type: string
              minMember:
                description: |-
                  How many members must have a node before any of them is bound. Absent counts as 1.
                  A gang that needs more than 100,000 members is not scheduled.
                format: int32
                minimum: 1
                type: integer
              minResources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  Resources that must be free in the cluster before the first member is bound.
                  What the members do not use of them at once is held for scheduleTimeoutSeconds. They are not checked again for a retry.
                  An amount with a fractional or three-digit exponent, or of over 64 characters, is never free.
                type: object
              mode:
                description: |-
                  What the gang does while there is too little room. Strict holds nothing until the whole gang fits.
                  NonStrict holds room as it comes free, for at most scheduleTimeoutSeconds.
                  If absent, it is inherited; the built-in default is Strict.
                enum:
                - Strict
                - NonStrict
                type: string
              placeholder:
                description: |-
                  What a member that does not exist yet will ask for. With it the gang starts without this group's members, as long as
                  it has some member. The missing ones are planned with the rest, and their room is held until they come,
                  the gang ends, or maxHoldSeconds have passed.
                properties:
                  nodeAffinity:
                    description: As in a pod's affinity.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          The scheduler will prefer to schedule pods to nodes that satisfy
                          the affinity expressions specified by this field, but it may choose
                          a node that violates one or more of the expressions. The node that is
                          most preferred is the one with the greatest sum of weights, i.e.
                          for each node that meets all of the scheduling requirements (resource
                          request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node matches the corresponding matchExpressions; the
                          node(s) with the highest sum are the most preferred.
                        items:
                          description: |-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the
                                corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              description: Weight associated with matching the corresponding
                                nodeSelectorTerm, in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          If the affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                          If the affinity requirements specified by this field cease to be met
                          at some point during pod execution (e.g. due to an update), the system
                          may or may not try to eventually evict the pod from its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms.
                              The terms are ORed.
                            items:
                              description: |-
                                A null or empty node selector term matches no objects. The requirements of
                                them are ANDed.
                                The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                              x-kubernetes-map-type: atomic
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - nodeSelectorTerms
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a pod.
                    type: object
                    x-kubernetes-map-type: atomic
                  resources:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: The member's requests. An amount that is negative
                      or over 1P keeps the gang from starting.
                    type: object
                  tolerations:
                    description: As in a pod.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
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
                description: How close the members of this group must be to each other.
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
            type: object
          status:
            description: What the controller and the scheduler last saw of the group.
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
                  Scheduled says whether the minimum is bound, or else what the group waits for. Like a pod's PodScheduled,
                  it is absent while a complete gang has yet to be tried.
                  Degraded appears when a group that had started loses members.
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
              departures:
                description: |-
                  What became of the members of this run that were bound and no longer count. A deleted pod leaves
                  no trace, so this is how a restarted controller tells loss from completion.
                properties:
                  cleanedUp:
                    description: Members that succeeded and were then deleted. They
                      go on counting towards the minimum.
                    format: int32
                    minimum: 0
                    type: integer
                  lost:
                    description: Members that failed, or were deleted before they
                      ended, since the group last had its minimum.
                    format: int32
                    minimum: 0
                    type: integer
                  unexplained:
                    description: |-
                      Members that went while the controller was not watching, or whose label was changed.
                      They may have succeeded, so they never cause a deletion.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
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
              failed:
                description: How many members of this run have failed.
                format: int32
                type: integer
              members:
                description: How many pods name this group, apart from those that
                  are being deleted.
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
              occupiedBy:
                description: The workload that controls the members, as namespace/name.
                  Several are separated by commas.
                type: string
              phase:
                description: |-
                  Scheduling: the minimum is bound. Running: it runs or has succeeded. Finished: it has succeeded and
                  no member is left to run. Failed: a member failed and the others are too few. Otherwise Pending.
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
              runStartTime:
                description: |-
                  When the first member of this run was bound. Members that were bound earlier and have ended
                  belong to an earlier run, and count only under members.
                format: date-time
                type: string
              running:
                description: How many members are running.
                format: int32
                type: integer
              scheduleStartTime:
                description: When the group last came to have minMember members.
                format: date-time
                type: string
              scheduled:
                description: How many members of this run are bound to a node and
                  have not failed.
                format: int32
                type: integer
              scheduler:
                description: |-
                  Written by the scheduler, while the gang waits, holds room or is evicted. For a PodGroup that is
                  in a GangGroup, it is in the GangGroup's status.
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
              succeeded:
                description: How many members of this run have succeeded.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
