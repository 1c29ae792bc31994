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
              expectedEndTime:
                description: |-
                  When the group's members will have ended, whenever they start, such as 2027-01-05T08:00:00Z. It is a promise like expectedRunSeconds, and the earlier of the two counts.
                  In a GangGroup it counts only if every PodGroup has one, and then the latest does.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              expectedRunSeconds:
                description: |-
                  How long a run of the gang takes at most, from its first bind. With it the gang may borrow room that is
                  held for another, and those that wait for its room learn when they will start. It is a promise and no
                  limit: a gang that runs longer is evicted only if it has borrowed its room and keeps the lender waiting.
                  If the GangGroup or a PodGroup listed earlier in it sets this field, that value applies.
                format: int32
                minimum: 1
                type: integer
              firstRank:
                description: The rank of the first member, as in a StatefulSet's ordinals.start.
                  Segments and placeholders count from it.
                format: int32
                minimum: 0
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
                  containers:
                    description: The member's containers, with its init containers
                      in their order.
                    items:
                      description: PlaceholderContainer is what one container asks
                        of a node.
                      properties:
                        hostPorts:
                          description: The ports of the node that the container takes.
                          items:
                            description: HostPort is a port of a node.
                            properties:
                              ip:
                                description: The node's address. Absent counts as
                                  all of them.
                                type: string
                              port:
                                description: The port's number.
                                format: int32
                                maximum: 65535
                                minimum: 1
                                type: integer
                              protocol:
                                description: Absent counts as TCP.
                                enum:
                                - TCP
                                - UDP
                                - SCTP
                                type: string
                            required:
                            - port
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: As in a container.
                          type: string
                        resources:
                          description: As in a container.
                          properties:
                            limits:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: As in a container. The bounds of the placeholder's
                                resources apply.
                              type: object
                            requests:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: As in a container. The bounds of the placeholder's
                                resources apply.
                              type: object
                          type: object
                        type:
                          description: Init for an init container, and Sidecar for
                            one with restartPolicy Always. It is absent for any other
                            container.
                          enum:
                          - Init
                          - Sidecar
                          type: string
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  copyOf:
                    description: |-
                      Which members are made from the same template. While there is one, the placeholder is a copy of the newest,
                      and so has all that admission has added to that. If absent, no member is copied.
                    properties:
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: The labels that a member must have. If absent,
                          any member will do.
                        type: object
                        x-kubernetes-map-type: atomic
                      wholeGang:
                        description: Set if a member of another PodGroup of the gang
                          will do when this group has none. Its labels, pod affinities,
                          spreads and volumes are not copied.
                        type: boolean
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: The member's labels, which affinities and spreads
                      select by. One that gives a rank is set anew for each member.
                    type: object
                    x-kubernetes-map-type: atomic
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
                  podAffinity:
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
                          "weight" to the sum if the node has pods which matches the corresponding podAffinityTerm; the
                          node(s) with the highest sum are the most preferred.
                        items:
                          description: The weights of all of the matched WeightedPodAffinityTerm
                            fields are added per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated
                                with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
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
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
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
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: |-
                                weight associated with matching the corresponding podAffinityTerm,
                                in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          If the affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                          If the affinity requirements specified by this field cease to be met
                          at some point during pod execution (e.g. due to a pod label update), the
                          system may or may not try to eventually evict the pod from its node.
                          When there are multiple elements, the lists of nodes corresponding to each
                          podAffinityTerm are intersected, i.e. all terms must be satisfied.
                        items:
                          description: |-
                            Defines a set of pods (namely those matching the labelSelector
                            relative to the given namespace(s)) that this pod should be
                            co-located (affinity) or not co-located (anti-affinity) with,
                            where co-located is defined as running on a node whose value of
                            the label with key <topologyKey> matches that of any node on which
                            a pod of the set of pods is running
                          properties:
                            labelSelector:
                              description: |-
                                A label query over a set of resources, in this case pods.
                                If it's null, this PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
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
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              description: |-
                                MatchLabelKeys is a set of pod label keys to select which pods will
                                be taken into consideration. The keys are used to lookup values from the
                                incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                to select the group of existing pods which pods will be taken into consideration
                                for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                pod labels will be ignored. The default value is empty.
                                The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                Also, matchLabelKeys cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            mismatchLabelKeys:
                              description: |-
                                MismatchLabelKeys is a set of pod label keys to select which pods will
                                be taken into consideration. The keys are used to lookup values from the
                                incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                to select the group of existing pods which pods will be taken into consideration
                                for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                pod labels will be ignored. The default value is empty.
                                The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            namespaceSelector:
                              description: |-
                                A label query over the set of namespaces that the term applies to.
                                The term is applied to the union of the namespaces selected by this field
                                and the ones listed in the namespaces field.
                                null selector and null or empty namespaces list means "this pod's namespace".
                                An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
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
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              description: |-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field
                                and the ones selected by namespaceSelector.
                                null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            topologyKey:
                              description: |-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                whose value of the label with key topologyKey matches that of any node on which any of the
                                selected pods is running.
                                Empty topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  podAntiAffinity:
                    description: As in a pod's affinity.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          The scheduler will prefer to schedule pods to nodes that satisfy
                          the anti-affinity expressions specified by this field, but it may choose
                          a node that violates one or more of the expressions. The node that is
                          most preferred is the one with the greatest sum of weights, i.e.
                          for each node that meets all of the scheduling requirements (resource
                          request, requiredDuringScheduling anti-affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and subtracting
                          "weight" from the sum if the node has pods which matches the corresponding podAffinityTerm; the
                          node(s) with the highest sum are the most preferred.
                        items:
                          description: The weights of all of the matched WeightedPodAffinityTerm
                            fields are added per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated
                                with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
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
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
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
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: |-
                                weight associated with matching the corresponding podAffinityTerm,
                                in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          If the anti-affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                          If the anti-affinity requirements specified by this field cease to be met
                          at some point during pod execution (e.g. due to a pod label update), the
                          system may or may not try to eventually evict the pod from its node.
                          When there are multiple elements, the lists of nodes corresponding to each
                          podAffinityTerm are intersected, i.e. all terms must be satisfied.
                        items:
                          description: |-
                            Defines a set of pods (namely those matching the labelSelector
                            relative to the given namespace(s)) that this pod should be
                            co-located (affinity) or not co-located (anti-affinity) with,
                            where co-located is defined as running on a node whose value of
                            the label with key <topologyKey> matches that of any node on which
                            a pod of the set of pods is running
                          properties:
                            labelSelector:
                              description: |-
                                A label query over a set of resources, in this case pods.
                                If it's null, this PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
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
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              description: |-
                                MatchLabelKeys is a set of pod label keys to select which pods will
                                be taken into consideration. The keys are used to lookup values from the
                                incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                to select the group of existing pods which pods will be taken into consideration
                                for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                pod labels will be ignored. The default value is empty.
                                The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                Also, matchLabelKeys cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            mismatchLabelKeys:
                              description: |-
                                MismatchLabelKeys is a set of pod label keys to select which pods will
                                be taken into consideration. The keys are used to lookup values from the
                                incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                to select the group of existing pods which pods will be taken into consideration
                                for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                pod labels will be ignored. The default value is empty.
                                The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            namespaceSelector:
                              description: |-
                                A label query over the set of namespaces that the term applies to.
                                The term is applied to the union of the namespaces selected by this field
                                and the ones listed in the namespaces field.
                                null selector and null or empty namespaces list means "this pod's namespace".
                                An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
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
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              description: |-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field
                                and the ones selected by namespaceSelector.
                                null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            topologyKey:
                              description: |-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                whose value of the label with key topologyKey matches that of any node on which any of the
                                selected pods is running.
                                Empty topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  podResources:
                    description: As in a pod's own spec.resources.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: As in a container. The bounds of the placeholder's
                          resources apply.
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: As in a container. The bounds of the placeholder's
                          resources apply.
                        type: object
                    type: object
                  podsPerJob:
                    description: How many ranks each Job has, if the members come
                      from several Jobs of a JobSet.
                    format: int32
                    minimum: 1
                    type: integer
                  resourceClaims:
                    description: As in a pod. Each member gets a claim of its own
                      from a template. The gang waits until the claims and the templates
                      exist.
                    items:
                      description: |-
                        PodResourceClaim references exactly one ResourceClaim, either directly
                        or by naming a ResourceClaimTemplate which is then turned into a ResourceClaim
                        for the pod.

                        It adds a name to it that uniquely identifies the ResourceClaim inside the Pod.
                        Containers that need access to the ResourceClaim reference it with this name.

                        When the DRAWorkloadResourceClaims feature gate is enabled and this Pod
                        belongs to a PodGroup, a PodResourceClaim is matched to a
                        PodGroupResourceClaim if all of their fields are equal (Name,
                        ResourceClaimName, and ResourceClaimTemplateName). A matched claim references
                        a single ResourceClaim shared across all Pods in the PodGroup, reserved for
                        the PodGroup in ResourceClaimStatus.ReservedFor rather than for individual
                        Pods.
                      properties:
                        name:
                          description: |-
                            Name uniquely identifies this resource claim inside the pod.
                            This must be a DNS_LABEL.
                          type: string
                        resourceClaimName:
                          description: |-
                            ResourceClaimName is the name of a ResourceClaim object in the same
                            namespace as this pod.

                            Exactly one of ResourceClaimName and ResourceClaimTemplateName must
                            be set.
                          type: string
                        resourceClaimTemplateName:
                          description: |-
                            ResourceClaimTemplateName is the name of a ResourceClaimTemplate
                            object in the same namespace as this pod.

                            The template will be used to create a new ResourceClaim, which will
                            be bound to this pod. When this pod is deleted, the ResourceClaim
                            will also be deleted. The pod name and resource name, along with a
                            generated component, will be used to form a unique name for the
                            ResourceClaim, which will be recorded in pod.status.resourceClaimStatuses.

                            When the DRAWorkloadResourceClaims feature gate is enabled and the pod
                            belongs to a PodGroup that defines a PodGroupResourceClaim with the same
                            Name and ResourceClaimTemplateName, this PodResourceClaim resolves to the
                            ResourceClaim generated for the PodGroup. All pods in the group that
                            define an equivalent PodResourceClaim matching the
                            PodGroupResourceClaim's Name and ResourceClaimTemplateName share the same
                            generated ResourceClaim. ResourceClaims generated for a PodGroup are
                            owned by the PodGroup and their lifecycles are tied to the PodGroup
                            instead of any individual pod.

                            This field is immutable and no changes will be made to the
                            corresponding ResourceClaim by the control plane after creating the
                            ResourceClaim.

                            Exactly one of ResourceClaimName and ResourceClaimTemplateName must
                            be set.
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  resources:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      The member's requests, as if it had one container. They are not read if containers is set.
                      More than 100 resources, or an amount that is negative or over 1P, keep the gang from starting.
                    type: object
                  runtimeClassName:
                    description: As in a pod. The gang waits until the RuntimeClass
                      exists.
                    maxLength: 253
                    type: string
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
                  topologySpreadConstraints:
                    description: As in a pod.
                    items:
                      description: TopologySpreadConstraint specifies how to spread
                        matching pods among the given topology.
                      properties:
                        labelSelector:
                          description: |-
                            LabelSelector is used to find matching pods.
                            Pods that match this label selector are counted to determine the number of pods
                            in their corresponding topology domain.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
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
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          description: |-
                            MatchLabelKeys is a set of pod label keys to select the pods over which
                            spreading will be calculated. The keys are used to lookup values from the
                            incoming pod labels, those key-value labels are ANDed with labelSelector
                            to select the group of existing pods over which spreading will be calculated
                            for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                            MatchLabelKeys cannot be set when LabelSelector isn't set.
                            Keys that don't exist in the incoming pod labels will
                            be ignored. A null or empty list means only match against labelSelector.

                            This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          description: |-
                            MaxSkew describes the degree to which pods may be unevenly distributed.
                            When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference
                            between the number of matching pods in the target topology and the global minimum.
                            The global minimum is the minimum number of matching pods in an eligible domain
                            or zero if the number of eligible domains is less than MinDomains.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 2/2/1:
                            In this case, the global minimum is 1.
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |   P   |
                            - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2;
                            scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2)
                            violate MaxSkew(1).
                            - if MaxSkew is 2, incoming pod can be scheduled onto any zone.
                            When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence
                            to topologies that satisfy it.
                            It's a required field. Default value is 1 and 0 is not allowed.
                          format: int32
                          type: integer
                        minDomains:
                          description: |-
                            MinDomains indicates a minimum number of eligible domains.
                            When the number of eligible domains with matching topology keys is less than minDomains,
                            Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed.
                            And when the number of eligible domains with matching topology keys equals or greater than minDomains,
                            this value has no effect on scheduling.
                            As a result, when the number of eligible domains is less than minDomains,
                            scheduler won't schedule more than maxSkew Pods to those domains.
                            If value is nil, the constraint behaves as if MinDomains is equal to 1.
                            Valid values are integers greater than 0.
                            When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                            For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same
                            labelSelector spread as 2/2/2:
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |  P P  |
                            The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0.
                            In this situation, new pod with the same labelSelector cannot be scheduled,
                            because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones,
                            it will violate MaxSkew.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: |-
                            NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector
                            when calculating pod topology spread skew. Options are:
                            - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations.
                            - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                            If this value is nil, the behavior is equivalent to the Honor policy.
                          type: string
                        nodeTaintsPolicy:
                          description: |-
                            NodeTaintsPolicy indicates how we will treat node taints when calculating
                            pod topology spread skew. Options are:
                            - Honor: nodes without taints, along with tainted nodes for which the incoming pod
                            has a toleration, are included.
                            - Ignore: node taints are ignored. All nodes are included.

                            If this value is nil, the behavior is equivalent to the Ignore policy.
                          type: string
                        topologyKey:
                          description: |-
                            TopologyKey is the key of node labels. Nodes that have a label with this key
                            and identical values are considered to be in the same topology.
                            We consider each <key, value> as a "bucket", and try to put balanced number
                            of pods into each bucket.
                            We define a domain as a particular instance of a topology.
                            Also, we define an eligible domain as a domain whose nodes meet the requirements of
                            nodeAffinityPolicy and nodeTaintsPolicy.
                            e.g. If TopologyKey is "kubernetes.io/hostname", each Node is a domain of that topology.
                            And, if TopologyKey is "topology.kubernetes.io/zone", each zone is a domain of that topology.
                            It's a required field.
                          type: string
                        whenUnsatisfiable:
                          description: |-
                            WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy
                            the spread constraint.
                            - DoNotSchedule (default) tells the scheduler not to schedule it.
                            - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                              but giving higher precedence to topologies that would help reduce the
                              skew.
                            A constraint is considered "Unsatisfiable" for an incoming pod
                            if and only if every possible node assignment for that pod would violate
                            "MaxSkew" on some topology.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 3/1/1:
                            | zone1 | zone2 | zone3 |
                            | P P P |   P   |   P   |
                            If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled
                            to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies
                            MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler
                            won't make it *more* imbalanced.
                            It's a required field.
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  volumes:
                    description: Those of the member's volumes that have a PersistentVolumeClaim.
                    items:
                      description: PlaceholderVolume is a volume that has a PersistentVolumeClaim.
                      properties:
                        claimName:
                          description: A claim that all members mount. The gang waits
                            until it exists.
                          type: string
                        claimTemplate:
                          description: 'As in a StatefulSet''s volumeClaimTemplates:
                            the claim is named after the volume and the pod, and made
                            from this unless it exists.'
                          properties:
                            accessModes:
                              description: As in a claim.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            resources:
                              description: As in a claim.
                              properties:
                                limits:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  description: As in a container. The bounds of the
                                    placeholder's resources apply.
                                  type: object
                                requests:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  description: As in a container. The bounds of the
                                    placeholder's resources apply.
                                  type: object
                              type: object
                            selector:
                              description: As in a claim.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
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
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            storageClassName:
                              description: As in a claim. Absent counts as the default
                                class.
                              type: string
                            volumeAttributesClassName:
                              description: As in a claim.
                              type: string
                            volumeMode:
                              description: As in a claim.
                              type: string
                          type: object
                        ephemeral:
                          description: 'As in an ephemeral volume: each member gets
                            a new claim that is made from this.'
                          properties:
                            accessModes:
                              description: As in a claim.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            resources:
                              description: As in a claim.
                              properties:
                                limits:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  description: As in a container. The bounds of the
                                    placeholder's resources apply.
                                  type: object
                                requests:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  description: As in a container. The bounds of the
                                    placeholder's resources apply.
                                  type: object
                              type: object
                            selector:
                              description: As in a claim.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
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
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            storageClassName:
                              description: As in a claim. Absent counts as the default
                                class.
                              type: string
                            volumeAttributesClassName:
                              description: As in a claim.
                              type: string
                            volumeMode:
                              description: As in a claim.
                              type: string
                          type: object
                        name:
                          description: As in a pod's volume.
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: exactly one of the fields in [claimName claimTemplate
                          ephemeral] must be set
                        rule: (has(self.claimName)?1:0)+(has(self.claimTemplate)?1:0)+(has(self.ephemeral)?1:0)
                          == 1
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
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
              surplusPolicy:
                description: |-
                  What members do that would run on top of minMember. Start, the default, starts them as room allows.
                  Wait keeps them waiting until minMember is raised, so that the pods of a workload that grows cannot start before its group has followed.
                enum:
                - Start
                - Wait
                type: string
              surplusStep:
                description: |-
                  How many consecutive ranks are of use only together, such as the hosts of one Ray replica. Beyond the minimum,
                  they start together or not at all. Absent counts as 1.
                format: int32
                minimum: 1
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
            type: object
          status:
            description: What the controller and the scheduler last saw of the group.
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
                  Scheduled says whether the minimum is bound, or else what the group waits for. Like a pod's PodScheduled,
                  it is absent while a complete gang has yet to be tried.
                  Degraded appears when a group that had started loses members, or has members that cannot run.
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
                      ended, since the group last had its minimum, and have not been
                      replaced.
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
                  Once the workload has stopped, it is Finished, Failed or Suspended as that says, whatever pods are left.
                type: string
              priority:
                description: 'The priority at which the gang waits and preempts: the
                  lowest among the members that it needs.'
                format: int32
                type: integer
              promotedAt:
                description: |-
                  Set by an administrator, to the present time, to give the waiting gang the first turn of its priority. The latest promotion goes first.
                  It lasts for one start, and over an eviction. A PodGroup that is in a GangGroup promotes all of that.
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
              reachedMinimum:
                description: |-
                  The minimum that the group has had. Replacements up to it go first, and never wait for members by which minMember is larger.
                  It is absent until the gang has been whole.
                format: int32
                minimum: 0
                type: integer
              runReadiness:
                description: |-
                  Whether the minimum of the whole gang has been ready all at once in this run. Only a gang that is NeverReady
                  can be evicted because a member cannot start. It is absent if that is not known.
                enum:
                - NeverReady
                - WasReady
                type: string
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
                  Written by the scheduler, while the gang waits, holds room, is evicted or has devices that a Team guarantees.
                  For a PodGroup that is in a GangGroup, it is in the GangGroup's status, and only guarantee is repeated here.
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
              succeeded:
                description: How many members of this run have succeeded.
                format: int32
                type: integer
            type: object
        type: object
    selectableFields:
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
