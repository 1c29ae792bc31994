---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodereservations.lockstep-scheduler.io
spec:
  group: lockstep-scheduler.io
  names:
    kind: NodeReservation
    listKind: NodeReservationList
    plural: nodereservations
    singular: nodereservation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.start
      name: Start
      type: string
    - jsonPath: .spec.end
      name: End
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.clearNodes
      name: Clear
      type: integer
    - jsonPath: .status.allClear
      name: All clear
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.namespaces
      name: Namespaces
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeReservation keeps some nodes clear for a time, for maintenance or for some namespaces. Until then they run the work that ends in time.
          It evicts nobody.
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
            description: Which nodes are reserved, when, and for whom.
            properties:
              drainSeconds:
                default: 86400
                description: How long before the start the nodes stop taking pods
                  that have no limit.
                format: int32
                minimum: 0
                type: integer
              end:
                description: When they are open to all again. Without this, they stay
                  reserved until the reservation is deleted.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              namespaces:
                description: The namespaces that may use the nodes meanwhile. There
                  are none for maintenance.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1024
                type: array
                x-kubernetes-list-type: set
              nodeSelector:
                description: The nodes, by their labels. Write {} for every node.
                properties:
                  matchExpressions:
                    description: As in any label selector. To name nodes, use the
                      key kubernetes.io/hostname.
                    items:
                      description: NodeSelectorRequirement is one expression of a
                        selector.
                      properties:
                        key:
                          description: The label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        operator:
                          description: How the label is compared with the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values, for In and NotIn.
                          items:
                            description: NodeLabelValue is the value of a node's label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 5000
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values, and Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'must have an expression; for every node, write nodeSelector:
                        {}'
                      rule: size(self) > 0
                  matchLabels:
                    additionalProperties:
                      description: NodeLabelValue is the value of a node's label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: The labels that a node must have.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: 'must have a label with a value; for every node, write
                        nodeSelector: {}'
                      rule: size(self) > 0
                    - message: each key must be a label key
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              start:
                description: When the nodes have to be clear, such as 2027-01-05T08:00:00Z.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
            required:
            - nodeSelector
            - start
            type: object
            x-kubernetes-validations:
            - fieldPath: .end
              message: end must be after start
              rule: '!has(self.end) || self.end > self.start'
          status:
            description: How far the nodes have been cleared. The scheduler writes
              it.
            properties:
              allClear:
                description: 'The same as a column of kubectl: that time, "now" or
                  "unknown".'
                type: string
              allClearTime:
                description: When the last of the pods that are on the nodes now will
                  have ended, by their limits. It is absent if there are none, or
                  if one has no limit.
                format: date-time
                type: string
              clearNodes:
                description: How many of those run no pod now, but for DaemonSets'
                  and static pods without devices, and the pods of the reservation's
                  namespaces.
                format: int32
                type: integer
              message:
                description: What is in the way, in words.
                maxLength: 1024
                type: string
              nodes:
                description: How many nodes the selector matches.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                description: Upcoming, then Draining from drainSeconds before the
                  start, Active from the start, and Ended. NoNodes while the selector
                  matches none.
                enum:
                - Upcoming
                - Draining
                - Active
                - Ended
                - NoNodes
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
