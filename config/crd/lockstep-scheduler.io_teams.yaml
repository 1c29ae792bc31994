---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: teams.lockstep-scheduler.io
spec:
  group: lockstep-scheduler.io
  names:
    kind: Team
    listKind: TeamList
    plural: teams
    singular: team
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Team gives some namespaces a guarantee of devices, a ceiling,
          or both. Others may use what it leaves idle, until it wants that back.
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
            description: Who belongs to the team, and what it owns.
            properties:
              devices:
                description: |-
                  The devices that the team owns or is limited in. A node counts for the first entry of each resource that matches it.
                  A resource that no entry names is ignored.
                items:
                  description: TeamDevices is a team's guarantee and ceiling for one
                    resource on some nodes.
                  properties:
                    guaranteed:
                      description: How many of the devices the team can always get.
                      format: int32
                      type: integer
                    max:
                      description: How many it may use at most. Without this, it may
                        use all that are idle.
                      format: int32
                      type: integer
                    nodeSelector:
                      additionalProperties:
                        type: string
                      description: The labels of the nodes that the entry is about.
                        Without any, it is about all nodes.
                      type: object
                    resource:
                      description: An extended resource, such as nvidia.com/gpu, or
                        the name of a DeviceClass.
                      type: string
                  required:
                  - resource
                  type: object
                type: array
              namespaces:
                description: The namespaces whose pods belong to the team. If two
                  Teams list one, the older Team has it.
                items:
                  type: string
                type: array
              reclaimAfterSeconds:
                default: 300
                description: How long a gang within the guarantee waits before it
                  evicts work that is over its own. -1 means never.
                format: int32
                minimum: -1
                type: integer
            type: object
          status:
            description: What the team uses and waits for. The scheduler writes it.
            properties:
              conditions:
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
